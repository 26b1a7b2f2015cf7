//! A stage of another crate's that makes a list and tensors, and geometry as data.

use planeflow::Geometry;
use planeflow::payload::{Column, DataType, List, ListWriter, TensorSpec, Tensors};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::Routine;
use planeflow_pipelines::{Pipeline, RunOptions};
use planeflow_tests::{Target, chain};

/// Lists every so many samples of the first row, and beside that gives the picture's size.
#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Probe {
    /// Its own, though every stage has a key of this name.
    every: usize,
}

impl Operation for Probe {
    fn name(&self) -> &'static str {
        "probe"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let spec = &inputs[0].spec;
        let list = List::new("samples", [("id", Column::I64), ("share", Column::F64)], 8)?;
        let size = Tensors::new([TensorSpec::new("size", DataType::U16, [1, 1, 1, 1, 1, 1, 2])], vec![spec.clone()])?;
        let output = list.spec(spec);
        let step = self.every;
        let routine = Routine::new("probe").undivided().on_cpu(move |tile| {
            let input = tile.input(0);
            let sides = input.layout().size();
            tile.beside(0).row_mut(0, 0)[..2].copy_from_slice(&[sides.width as u16, sides.height as u16]);
            let mut samples = ListWriter::new(tile);
            for (x, &sample) in (0..).zip(input.row::<u8>(0, 0)).step_by(step) {
                samples.push(&list, &[(i64::MAX - x).into(), (f64::from(sample) / 3.0).into()]);
            }
        });
        Ok(lowering.routine_with(routine, &[&inputs[0]], output, &[("size", size.spec())])?.0)
    }
}

#[test]
fn an_outside_stage_writes_exact_columns_and_a_tensor_of_its_own_type() {
    planeflow_pipelines::ops::register::<Probe>("probe").unwrap();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("in.raw"), [1, 2, 3]).unwrap();
    let run = |list: &str| {
        let text = format!(
            "source = {{ uri = 'in.raw', format = 'gray8', size = [3, 1] }}\nstage = {{ op = 'probe', every = 2 }}\n\
             sink = [{{ uri = '{list}', input = 'probe' }}, {{ uri = 'size.npy', input = 'probe/size' }}]"
        );
        let mut options = RunOptions::default();
        options.plan = Target::cpu().plan_options();
        Pipeline::parse(&text, &folder.path().join("probe.toml")).unwrap().run(&options, &|_| ())
    };
    run("out.jsonl").unwrap();
    let items =
        r#""samples":[{"id":9223372036854775807,"share":0.3333333333333333},{"id":9223372036854775805,"share":1.0}]"#;
    assert!(std::fs::read_to_string(folder.path().join("out.jsonl")).unwrap().contains(items));
    let size = npyz::NpyFile::new(std::fs::File::open(folder.path().join("size.npy")).unwrap()).unwrap();
    assert_eq!((size.shape().len(), size.into_vec::<u16>().unwrap()), (8, vec![3, 1]));
    assert!(run("out.npy").err().unwrap().to_string().contains("write it to a .jsonl file"));
}

#[test]
fn geometry_of_version_1_opens_whole() {
    let text = include_str!("../stored/geometry-1.json");
    let geometry: Geometry = serde_json::from_str(text).unwrap();
    assert_eq!(geometry.to_source([2.0, 3.0]), [2.5, 1.5]);
    assert_eq!(serde_json::to_string(&geometry).unwrap(), text.trim_end());
}

#[test]
fn stored_geometry_leads_to_the_same_source_pixels() {
    let undistort = "op = 'undistort', calibration = '../pipelines/examples/lens.yaml', calibration_fit = 'scale'";
    let moves = ["op = 'rotate', degrees = 90", "op = 'letterbox', size = [320, 320]"];
    for (stages, tolerance) in [(moves.to_vec(), 0.0), ([&[undistort][..], &moves].concat(), 0.012)] {
        let graph = chain("format = 'gray8', size = [640, 360]", &stages);
        let spec = graph.spec(graph.find("sink").unwrap()).unwrap();
        let text = serde_json::to_string(&spec.geometry()).unwrap();
        let geometry: Geometry = serde_json::from_str(&text).unwrap();
        assert_eq!(geometry.source_size(), spec.source_size());
        let mut random = fastrand::Rng::with_seed(0);
        for point in (0..1000).map(|_| [70.0 + 180.0 * random.f64(), 320.0 * random.f64()]) {
            let [[x, y], exact] = [geometry.to_source(point), spec.to_source(point)];
            assert!((x - exact[0]).hypot(y - exact[1]) <= tolerance, "{point:?}");
        }
        for (right, wrong) in [("\"version\":1", "\"version\":2"), ("\"columns\":", "\"columns\":9999")] {
            assert!(!text.contains(right) || serde_json::from_str::<Geometry>(&text.replace(right, wrong)).is_err());
        }
    }
}
