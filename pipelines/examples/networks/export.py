"""Downloads the examples' two models from Hugging Face, and writes them and their labels into `models/`.

It needs `pip install torch timm transformers onnx`. Both models are under the Apache 2.0 licence.
"""

import argparse
from collections.abc import Iterable
from pathlib import Path

import timm
import torch
import transformers

CLASSIFIER = "timm/resnet18.a1_in1k"
DETECTOR = "facebook/detr-resnet-50"


def export(
    model: torch.nn.Module, size: tuple[int, int], outputs: list[str], labels: Iterable[str], stem: Path
) -> None:
    width, height = size
    torch.onnx.export(
        model.eval(),
        (torch.zeros(1, 3, height, width),),
        stem.with_suffix(".onnx"),
        input_names=["picture"],
        output_names=outputs,
        dynamic_axes={name: {0: "batch"} for name in ["picture", *outputs]},
        opset_version=17,
        dynamo=False,
    )
    stem.with_suffix(".txt").write_text("".join(f"{label}\n" for label in labels))


class Detector(torch.nn.Module):
    """DETR with the picture as its one input, and without its hidden states."""

    def __init__(self) -> None:
        super().__init__()
        self.detr = transformers.DetrForObjectDetection.from_pretrained(DETECTOR, attn_implementation="eager")

    def forward(self, picture: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        found = self.detr(picture)
        return found.logits, found.pred_boxes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(__file__).parent / "models")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    classes = [text.split(",")[0] for text in timm.data.ImageNetInfo().label_descriptions()]
    export(
        timm.create_model(f"hf-hub:{CLASSIFIER}", pretrained=True), (224, 224), ["logits"], classes, folder / "resnet18"
    )

    detector = Detector()
    names = detector.detr.config.id2label
    export(detector, (800, 608), ["logits", "boxes"], (names[index] for index in range(len(names))), folder / "detr")


if __name__ == "__main__":
    main()
