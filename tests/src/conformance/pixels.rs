//! Faults that people report against camera software, each with its right answer.

use crate::{Target, assert_same_bytes, chain, packed, random, samples_of, surface_of, words};
use fastrand::Rng;
use planeflow::primitive::{Border, Filter, Lowering, Operation, Picture, StageError, Stencil};
use planeflow::surface::{Bayer, BayerOrder, Element, Format, Layout, Surface, Tiling};
use planeflow::{Camera, Distortion, FrameSpec, Graph, Intrinsics, Plan, Rect, Size};
use planeflow_pipelines::ops::Undistort;

super::cases![
    each_matrix_and_range_gives_its_colour,
    all_yuv_values_agree_with_the_formula_and_the_cpu,
    padding_and_offsets_never_reach_the_result,
    block_linear_matches_an_independent_swizzle,
    turing_tiles_have_their_published_order,
    black_stays_black_at_odd_sizes,
    a_declared_shift_gives_the_same_picture,
    bayer_names_start_at_the_top_left_and_follow_a_view,
    linear_resize_is_within_one_of_the_formula,
    letterbox_fills_the_middle_rows_or_the_first,
    normalisation_holds_in_every_order_layout_and_type,
    each_stencil_applies_its_border_to_its_own_input,
    zero_distortion_returns_the_input,
    levels_round_as_exact_arithmetic_does,
    large_frames_match_the_scalar_primitives,
    outputs_too_large_to_cache_match_the_scalar_primitives,
];

const TO_RGB: &str = "op = 'convert', format = 'rgb8'";
const MODES: [(&str, &str, [u8; 3]); 4] = [
    ("bt601", "limited", [188, 102, 44]),
    ("bt601", "full", [179, 103, 53]),
    ("bt709", "limited", [196, 107, 41]),
    ("bt709", "full", [186, 107, 49]),
];

/// Mesa's `TuringColor2D` has the runs of 16 bytes in this order, each as its column and its row.
fn turing_tiles_have_their_published_order(target: Target) {
    let runs = (0..32).map(|run| [run / 16 * 2 + run / 4 % 2, run / 8 % 2 * 4 + run % 4]);
    let tiled: Vec<u8> =
        runs.flat_map(|[column, row]| (0..16).map(move |byte| (row * 31 + column * 16 + byte) as u8)).collect();
    let linear: Vec<u8> = (0..512).map(|at| (at / 64 * 31 + at % 64) as u8).collect();
    let blocks = "'block-linear', block_height = 1, gob = 'turing'";
    let source = "format = 'gray8', size = [64, 8]";
    let layout = |tiling| Layout::new(Format::Gray8, Size::new(64, 8), tiling).unwrap();
    let rows = surface_of(layout(Tiling::PitchLinear), &linear);
    assert_same_bytes(
        &target.run(&chain(source, &[&format!("op = 'layout', to = {blocks}")]), &rows),
        &tiled,
        "tiling",
    );
    let tiles = Surface::wrap(tiled, layout(Tiling::TuringBlockLinear { gobs: 1 })).unwrap();
    let untile = chain(&format!("{source}, layout = {blocks}"), &["op = 'layout', to = 'pitch-linear'"]);
    assert_same_bytes(&target.run(&untile, &tiles), &linear, "untiling");
}

fn noise(bytes: usize) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    Rng::with_seed(bytes as u64).fill(&mut noise);
    noise
}

fn each_matrix_and_range_gives_its_colour(target: Target) {
    let pixels: [(&str, &[u8]); 5] = [
        ("nv12", &[120, 120, 90, 170]),
        ("nv21", &[120, 120, 170, 90]),
        ("i420", &[120, 120, 90, 170]),
        ("yuyv", &[120, 90, 120, 170]),
        ("uyvy", &[90, 120, 170, 120]),
    ];
    for (index, (format, bytes)) in pixels.into_iter().enumerate() {
        let (color, range, expected) = MODES[index % MODES.len()];
        let graph =
            chain(&format!("format = '{format}', size = [2, 1], color = '{color}', range = '{range}'"), &[TO_RGB]);
        let found = target.run(&graph, &surface_of(packed(format.parse().unwrap(), 2, 1), bytes));
        assert!(found.iter().zip(expected.repeat(2)).all(|(a, b)| a.abs_diff(b) <= 1), "{format}: {found:?}");
    }
}

fn all_yuv_values_agree_with_the_formula_and_the_cpu(target: Target) {
    // Each 2x2 block has one chroma and four lumas, and 64 blocks in a row complete that chroma's lumas.
    let yuv = |x: usize, y: usize| {
        [x / 2 % 64 * 4 + x % 2 + y % 2 * 2, x / 128 + y / 2 % 8 * 32, y / 16].map(|value| value as u8)
    };
    let luma = (0..4096 * 4096).map(|at| yuv(at % 4096, at / 4096)[0]);
    let chroma = (0..4096 * 2048).map(|at| yuv(at % 4096, at / 4096 * 2)[1 + at % 2]);
    let input = surface_of(packed(Format::Nv12, 4096, 4096), &luma.chain(chroma).collect::<Vec<_>>());
    for (color, range, _) in MODES {
        let graph =
            chain(&format!("format = 'nv12', size = [4096, 4096], color = '{color}', range = '{range}'"), &[TO_RGB]);
        let found = target.run(&graph, &input);
        assert_same_bytes(&found, &Target::cpu().run(&graph, &input), color);
        let (kr, kb) = if color == "bt601" { (0.299, 0.114) } else { (0.2126, 0.0722) };
        let (black, luma_gain, chroma_gain) =
            if range == "full" { (0.0, 1.0, 1.0) } else { (16.0, 255.0 / 219.0, 255.0 / 224.0) };
        for (at, pixel) in found.chunks(3).enumerate().step_by(7) {
            let [y, u, v] = yuv(at % 4096, at / 4096).map(f64::from);
            let (y, u, v) = ((y - black) * luma_gain, (u - 128.0) * chroma_gain, (v - 128.0) * chroma_gain);
            let (red, blue) = (y + 2.0 * (1.0 - kr) * v, y + 2.0 * (1.0 - kb) * u);
            let exact = [red, (y - kr * red - kb * blue) / (1.0 - kr - kb), blue];
            assert!(
                pixel
                    .iter()
                    .zip(exact)
                    .all(|(&found, exact)| (f64::from(found) - exact.clamp(0.0, 255.0)).abs() < 0.55)
            );
        }
    }
}

fn padding_and_offsets_never_reach_the_result(target: Target) {
    for (format, keys, layout) in [
        ("uyvy", "pitch = 2304", packed(Format::Uyvy, 1080, 720).with_pitch(2304).unwrap()),
        ("nv12", "offsets = [400003, 7]", packed(Format::Nv12, 1080, 720).with_offsets(&[400_003, 7]).unwrap()),
    ] {
        let (source, samples) = (format!("format = '{format}', size = [1080, 720]"), noise(layout.sample_bytes()));
        let plain = target.run(&chain(&source, &[TO_RGB]), &surface_of(packed(layout.format(), 1080, 720), &samples));
        assert_same_bytes(
            &target.run(&chain(&format!("{source}, {keys}"), &[TO_RGB]), &surface_of(layout, &samples)),
            &plain,
            keys,
        );
    }
}

fn block_linear_matches_an_independent_swizzle(target: Target) {
    for (gobs, width, height) in [(1, 100, 50), (2, 64, 16), (4, 65, 33), (8, 256, 64), (16, 512, 300), (32, 200, 257)]
    {
        let (linear, block) = (noise((width * height) as usize), tegra_swizzle::BlockHeight::new(gobs).unwrap());
        let tiled = tegra_swizzle::swizzle::swizzle_block_linear(width, height, 1, &linear, block, 1).unwrap();
        let (source, tiles) =
            (format!("format = 'gray8', size = [{width}, {height}]"), format!("'block-linear', block_height = {gobs}"));

        let input = surface_of(packed(Format::Gray8, width, height), &linear);
        assert_same_bytes(
            &target.run(&chain(&source, &[&format!("op = 'layout', to = {tiles}")]), &input),
            &tiled,
            gobs,
        );

        let layout = Layout::new(Format::Gray8, Size::new(width, height), Tiling::BlockLinear { gobs }).unwrap();
        let (input, source) =
            (planeflow::surface::Surface::wrap(tiled, layout).unwrap(), format!("{source}, layout = {tiles}"));
        assert_same_bytes(&target.run(&chain(&source, &["op = 'layout', to = 'pitch-linear'"]), &input), &linear, gobs);
        // A stage reads the tiles in place.
        let marked: Vec<u8> = linear.iter().map(|&sample| if sample > 96 { 255 } else { 0 }).collect();
        assert_same_bytes(&target.run(&chain(&source, &["op = 'threshold', above = 96"]), &input), &marked, gobs);
    }
}

fn black_stays_black_at_odd_sizes(target: Target) {
    for (width, height) in [(1, 1), (2, 2), (3, 3), (67, 5)] {
        let (pixels, chroma) = (width * height, 2 * u32::div_ceil(width, 2) * u32::div_ceil(height, 2));
        let input = surface_of(
            packed(Format::Nv12, width, height),
            &[vec![16; pixels as usize], vec![128; chroma as usize]].concat(),
        );
        let graph =
            chain(&format!("format = 'nv12', size = [{width}, {height}]"), &[TO_RGB, "op = 'gaussian', size = 5"]);
        assert_eq!(target.run(&graph, &input), vec![0; 3 * pixels as usize]);
    }
}

fn a_declared_shift_gives_the_same_picture(target: Target) {
    for (shift, stored) in [(0, [0x0040, 0x03FF]), (6, [0x1004, 0xFFFF])] {
        let format = Format::Bayer(Bayer::new(BayerOrder::Rggb, 10, shift).unwrap());
        let graph = chain(&format!("format = 'bayer-rggb10', size = [2, 1], shift = {shift}"), &["op = 'levels'"]);
        assert_eq!(target.run(&graph, &surface_of(packed(format, 2, 1), &words(stored))), words([4100, 65535]));
    }
}

fn bayer_names_start_at_the_top_left_and_follow_a_view(target: Target) {
    let lit: Vec<u8> = (0..100).map(|at| if at % 2 == 0 && at / 10 % 2 == 0 { 200 } else { 0 }).collect();
    let mosaic = surface_of(packed("bayer-rggb8".parse().unwrap(), 10, 10), &lit);
    for (x, y, name) in [(0, 0, "rggb"), (1, 0, "grbg"), (0, 1, "gbrg"), (3, 1, "bggr")] {
        let graph = chain(&format!("format = 'bayer-{name}8', size = [7, 6]"), &["op = 'demosaic'"]);
        assert_eq!(target.run(&graph, &mosaic.view(Rect::new(x, y, Size::new(7, 6))).unwrap()), [200, 0, 0].repeat(42));
    }
}

fn linear_resize_is_within_one_of_the_formula(target: Target) {
    let samples = noise(97 * 61);
    let taps = |at: usize, from: usize, to: usize| {
        let exact = ((at as f64 + 0.5) * from as f64 / to as f64 - 0.5).clamp(0.0, from as f64 - 1.0);
        [(exact as usize, 1.0 - exact.fract()), ((exact as usize + 1).min(from - 1), exact.fract())]
    };
    for (width, height) in [(40, 23), (200, 150), (97, 7)] {
        let graph =
            chain("format = 'gray8', size = [97, 61]", &[&format!("op = 'resize', size = [{width}, {height}]")]);
        for (at, found) in
            target.run(&graph, &surface_of(packed(Format::Gray8, 97, 61), &samples)).into_iter().enumerate()
        {
            let row = |(y, share): (usize, f64)| {
                taps(at % width, 97, width).map(|(x, part)| share * part * f64::from(samples[y * 97 + x]))
            };
            let exact: f64 = taps(at / width, 61, height).into_iter().flat_map(row).sum();
            assert!((f64::from(found) - exact).abs() < 0.55, "{found} for {exact}");
        }
    }
}

fn letterbox_fills_the_middle_rows_or_the_first(target: Target) {
    let white = surface_of(packed(Format::Gray8, 1920, 1080), &vec![255; 1920 * 1080]);
    for (align, first) in [("center", 140), ("top-left", 0)] {
        let graph = chain(
            "format = 'gray8', size = [1920, 1080]",
            &[&format!("op = 'letterbox', size = [640, 640], fill = 114, align = '{align}'")],
        );
        let expected: Vec<u8> =
            (0..640).flat_map(|y| [if (first..first + 360).contains(&y) { 255 } else { 114 }; 640]).collect();
        assert_same_bytes(&target.run(&graph, &white), &expected, align);
        let spec = graph.spec(graph.sinks().next().unwrap()).unwrap();
        let corners = [[0.0, f64::from(first)], [640.0, f64::from(first + 360)]];
        assert_eq!(corners.map(|corner| spec.to_source(corner)), [[0.0, 0.0], [1920.0, 1080.0]]);
    }
}

fn normalisation_holds_in_every_order_layout_and_type(target: Target) {
    let [r, g, b] = [2.2489, -2.0357, 0.4265];
    let input = surface_of(packed(Format::Rgb8, 2, 1), &[255, 0, 128, 255, 0, 128]);
    let run = |keys: &str| {
        let tensor = format!("op = 'tensor', mean = [0.485, 0.456, 0.406], std = [0.229, 0.224, 0.225], {keys}");
        target.run(&chain("format = 'rgb8', size = [2, 1]", &[&tensor]), &input)
    };
    let singles =
        |bytes: Vec<u8>| bytes.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect::<Vec<_>>();
    let halves =
        |bytes: Vec<u8>| bytes.as_chunks().0.iter().map(|&bytes| half::f16::from_le_bytes(bytes).to_f32()).collect();
    for (found, expected, tolerance) in [
        (singles(run("layout = 'chw'")), [r, r, g, g, b, b], 1e-4),
        (singles(run("order = 'bgr'")), [b, b, g, g, r, r], 1e-4),
        (singles(run("layout = 'hwc'")), [r, g, b, r, g, b], 1e-4),
        (halves(run("dtype = 'f16'")), [r, r, g, g, b, b], 1.1e-3),
    ] {
        assert_eq!(found.len(), 6);
        assert!(found.iter().zip(expected).all(|(found, expected)| (found - expected).abs() < tolerance), "{found:?}");
    }
}

struct RowBlur;

impl Operation for RowBlur {
    fn name(&self) -> &'static str {
        "row-blur"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let stencil = Stencil::new([3, 1], vec![Filter::new(vec![1, 2, 1])], 2, Border::Replicate)?;
        Ok(Picture::new(inputs[0].spec.clone(), lowering.stencil(&inputs[0].channels, stencil, Element::U8)?))
    }
}

fn graph_of(layout: &Layout, operations: &[&dyn Operation]) -> Graph {
    let mut graph = Graph::new();
    let mut node = graph.source("in", FrameSpec::new(layout.format(), layout.size()), layout.clone()).unwrap();
    for (index, operation) in operations.iter().enumerate() {
        node = graph.stage(&index.to_string(), *operation, &[node]).unwrap();
    }
    graph.sink("out", node).unwrap();
    graph
}

fn each_stencil_applies_its_border_to_its_own_input(target: Target) {
    // Padding only the source would give 138 at the edge.
    let input = surface_of(packed(Format::Gray8, 3, 1), &[200, 0, 0]);
    assert_eq!(target.run(&graph_of(input.layout(), &[&RowBlur, &RowBlur]), &input), [125, 63, 13]);
}

fn zero_distortion_returns_the_input(target: Target) {
    let input = surface_of(packed(Format::Rgb8, 301, 97), &noise(3 * 301 * 97));
    let camera =
        Camera::new(Size::new(301, 97), Intrinsics { focal: [333.3, 217.7], center: [149.1, 50.9] }, Distortion::NONE);
    assert_same_bytes(
        &target.run(&graph_of(input.layout(), &[&Undistort::new(camera.unwrap())]), &input),
        &samples_of(&input),
        "",
    );
}

fn levels_round_as_exact_arithmetic_does(target: Target) {
    let graph = chain("format = 'bayer-rggb10', size = [1024, 1]", &["op = 'levels', black = 16, gains = 1.9"]);
    let exact =
        (0..1024u64).map(|raw| ((raw.saturating_sub(16) * 19 * 65535 * 2 + 10070) / (2 * 10070)).min(65535) as u16);
    let input = surface_of(packed("bayer-rggb10".parse().unwrap(), 1024, 1), &words(0..1024));
    assert_same_bytes(&target.run(&graph, &input), &words(exact), "");
}

/// Pictures of many tiles take larger tiles and patches than the random graphs' small ones do.
fn large_frames_match_the_scalar_primitives(target: Target) {
    let undistort = "op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
    let develop = |side| {
        [
            "op = 'levels', black = 16, gains = [2, 1, 1.5]",
            "op = 'demosaic'",
            "op = 'gamma'",
            undistort,
            side,
            "op = 'tensor'",
        ]
    };
    let edges = ["op = 'gaussian', size = 5", "op = 'gradient'", "op = 'threshold', above = 96"];
    for (source, stages) in [
        ("format = 'gray8', size = [2306, 1850]", &edges[..]),
        ("format = 'gray8', size = [2368, 1851]", &edges),
        ("format = 'nv12', size = [1282, 722]", &[TO_RGB, undistort]),
        ("format = 'bgr8', size = [644, 362]", &[undistort]),
        ("format = 'bayer-grbg12', size = [1200, 675]", &develop("op = 'letterbox', size = [400, 400]")),
        ("format = 'bayer-bggr10', size = [1200, 675]", &develop("op = 'letterbox', size = [500, 500]")),
    ] {
        let graph = chain(source, stages);
        let spec = graph.spec(graph.sources().next().unwrap()).unwrap();
        let input = random::frame(&mut Rng::with_seed(1), Layout::packed(spec.format, spec.size).unwrap());
        assert_same_bytes(
            &target.run(&graph, &input),
            &samples_of(&graph.reference().evaluate(&[input]).unwrap()[0]),
            source,
        );
    }
}

/// From 4 MB on, the CPU writes whole lines past its caches, and the rest of a row as usual.
fn outputs_too_large_to_cache_match_the_scalar_primitives(target: Target) {
    let (aligned, odd) = ("format = 'rgb8', size = [1920, 700]", "format = 'rgb8', size = [1901, 705]");
    for (source, stage) in [
        (aligned, "op = 'flip', direction = 'horizontal'"),
        (odd, "op = 'flip', direction = 'both'"),
        ("format = 'gray8', size = [2112, 1901]", "op = 'gaussian', size = 5, border = 'mirror'"),
        ("format = 'gray8', size = [1472, 1403]", "op = 'gradient'"),
        (odd, "op = 'pad', left = 7, top = 3, border = 'mirror'"),
        ("format = 'nv12', size = [1920, 700]", TO_RGB),
        ("format = 'rgb8', size = [640, 530]", "op = 'tensor'"),
        ("format = 'rgb8', size = [641, 530]", "op = 'tensor'"),
        ("format = 'nv12', size = [2112, 1270]", "op = 'convert', format = 'i420'"),
        ("format = 'i420', size = [2098, 1280]", "op = 'convert', format = 'nv12'"),
        (
            "format = 'gray8', size = [2112, 1901], layout = 'block-linear', block_height = 16",
            "op = 'layout', to = 'pitch-linear'",
        ),
    ] {
        let graph = chain(source, &[stage]);
        let plan = Plan::new(&graph, &target.plan_options()).unwrap();
        let input = random::frame(&mut Rng::with_seed(1), plan.buffers()[plan.sources()[0].buffer].layout.clone());
        let found = target.run(&graph, &input);
        assert_same_bytes(&found, &samples_of(&graph.reference().evaluate(&[input]).unwrap()[0]), stage);
    }
}
