//! The builder and the file describe the same graphs.

use planeflow::primitive::{Border, Operation};
use planeflow::surface::{Format, Tiling};
use planeflow::{FrameSpec, Graph, Size};
use planeflow_pipelines::load_calibration;
use planeflow_pipelines::ops::*;
use planeflow_tests::{Target, assert_same_bytes, chain_text, packed, surface_of};

use crate::support::{Folder, LENS, cpu_plan, ramp};

#[test]
fn the_builder_and_the_file_give_the_same_plan_and_bytes() {
    let folder = Folder::new();
    folder.write("lens.yaml", LENS);
    let mix = [[1.2, -0.2, 0.0], [0.0, 1.0, 0.0], [0.0, -0.3, 1.3]];
    let develop: &[(&str, &dyn Operation)] = &[
        ("op = 'levels', black = 4, gains = [1.5, 1, 2]", &Levels::new(4, [1.5, 1.0, 2.0])),
        ("op = 'demosaic'", &Demosaic::default()),
        (&format!("op = 'color-matrix', matrix = {mix:?}"), &ColorMatrix::new(mix)),
        ("op = 'gamma'", &Gamma::default()),
        (
            "op = 'undistort', calibration = 'lens.yaml'",
            &Undistort::new(load_calibration(&folder.path("lens.yaml")).unwrap()),
        ),
        ("op = 'letterbox', size = [40, 40]", &Letterbox::new(Size::new(40, 40))),
        ("op = 'tensor', mean = [0.1, 0.2, 0.3], std = 0.5", &ToTensor::normalized([0.1, 0.2, 0.3], [0.5; 3])),
    ];
    let edges: &[(&str, &dyn Operation)] = &[
        ("op = 'convert', format = 'gray8'", &Convert::new(Format::Gray8)),
        ("op = 'resize', size = [50, 30]", &Resize::new(Size::new(50, 30))),
        ("op = 'gaussian', size = 5", &Gaussian::new(5, Border::Mirror)),
        ("op = 'gradient', norm = 'l2', border = 'zero'", &Gradient::new(Norm::L2, Border::Zero)),
        ("op = 'threshold', above = 96", &Threshold::new(96.0)),
        ("op = 'layout', to = 'block-linear', block_height = 2", &Relayout::new(Tiling::BlockLinear { gobs: 2 })),
    ];
    for (format, stages) in [("bayer-grbg8", develop), ("nv12", edges)] {
        let layout = packed(format.parse().unwrap(), 64, 48);
        let mut built = Graph::new();
        let source = built.source("source", FrameSpec::new(layout.format(), layout.size()), layout.clone()).unwrap();
        let last = stages.iter().fold(source, |last, (_, op)| built.stage(op.name(), *op, &[last]).unwrap());
        built.sink("sink", last).unwrap();

        let keys: Vec<&str> = stages.iter().map(|(keys, _)| *keys).collect();
        let text = chain_text(&format!("uri = 'in.raw', format = '{format}', size = [64, 48]"), &keys, "out.raw");
        let samples = ramp(layout.bytes());
        folder.write("in.raw", &samples);
        let plans = [folder.run_text(&text).unwrap().plan, cpu_plan(&built)];
        let [from_file, from_builder] = plans
            .map(|plan| (plan.steps().iter().map(|step| step.group.clone()).collect::<Vec<_>>(), plan.peak_bytes()));
        assert_eq!(from_file, from_builder);
        assert_same_bytes(&folder.read("out.raw"), &Target::cpu().run(&built, &surface_of(layout, &samples)), format);
    }
}
