"""The detection benchmark's frames, and its model: a ResNet-18 with random weights and a head shaped as YOLO's."""

from pathlib import Path

import torch
import torchvision

WIDTH, HEIGHT, SIDE = 1920, 1080, 640
INNER = SIDE * HEIGHT // WIDTH
TOP = (SIDE - INNER) // 2
CLASSES = 80
THRESHOLD = 0.25
# About this many boxes of a frame pass the threshold, as in a busy street.
PASSING = 150
PICTURES = 16


def lumas() -> torch.Tensor:
    noise = torch.rand(PICTURES, 1, 27, 48, generator=torch.Generator().manual_seed(0))
    return torch.nn.functional.interpolate(noise, (HEIGHT, WIDTH), mode="bilinear")


def write_frames(path: Path, count: int) -> None:
    if path.exists():
        return
    chroma = bytes([128]) * (WIDTH * HEIGHT // 2)
    frames = [(16 + 219 * luma).round().byte().numpy().tobytes() + chroma for luma in lumas()]
    with path.open("wb") as file:
        file.writelines(frames[number % PICTURES] for number in range(count))


class Detector(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        net = torchvision.models.resnet18()
        self.stem = torch.nn.Sequential(net.conv1, net.bn1, net.relu, net.maxpool, net.layer1)
        self.levels = torch.nn.ModuleList([net.layer2, net.layer3, net.layer4])
        self.heads = torch.nn.ModuleList(torch.nn.Conv2d(width, 4 + CLASSES, 1) for width in (128, 256, 512))
        steps = [torch.arange(stride / 2, SIDE, stride) for stride in (8, 16, 32)]
        self.centres = torch.cat([torch.cartesian_prod(step, step).flip(1) for step in steps]).T
        self.bias = 0.0

    def logits(self, picture: torch.Tensor) -> torch.Tensor:
        features, levels = self.stem(picture), []
        for level, head in zip(self.levels, self.heads, strict=True):
            features = level(features)
            levels.append(head(features).flatten(2))
        return torch.cat(levels, 2)

    def forward(self, picture: torch.Tensor) -> torch.Tensor:
        offsets, sizes, scores = self.logits(picture).split([2, 2, CLASSES], 1)
        return torch.cat([self.centres + offsets, 120 * sizes.sigmoid(), (scores + self.bias).sigmoid()], 1)


def export(folder: Path, batch: int) -> Path:
    path = folder / f"model-{batch}.onnx"
    if path.exists():
        return path
    torch.manual_seed(0)
    model = Detector().eval().requires_grad_(False)
    sample = torch.full((1, 3, SIDE, SIDE), 114 / 255)
    sample[..., TOP : TOP + INNER, :] = torch.nn.functional.interpolate(lumas()[:1], (INNER, SIDE), mode="bilinear")
    last = model.logits(sample)[0, 4:].amax(0).topk(PASSING).values[-1]
    model.bias = float(torch.tensor(THRESHOLD).logit() - last)
    example = (sample.repeat(batch, 1, 1, 1),)
    torch.onnx.export(model, example, path, input_names=["images"], output_names=["output0"], dynamo=False)
    return path
