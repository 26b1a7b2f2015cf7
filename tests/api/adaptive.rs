//! What the stages that measure or remember refuse, and how they are planned.

use planeflow::plan::{GpuMemory, Step};
use planeflow::primitive::{Border, Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use planeflow::surface::{Element, Format, Layout};
use planeflow::{EngineKind, FrameSpec, Graph, Plan, PlanOptions, Size};
use planeflow_pipelines::ops::{BoxBlur, Equalize, register};
use planeflow_tests::chain;

use crate::support::{Folder, assert_says};

#[test]
fn bad_parameters_are_refused_with_their_line_and_range() {
    let cases = [
        ("gray8", "histogram", "bins = 0", "use 1 to 2048"),
        ("gray8", "clahe", "tiles = [8, 9]", "to [15, 8]"),
        ("gray8", "clahe", "clip = nan", "0 or more"),
        ("gray8", "canny'\nhigh = 5\nname = 'edges", "low = 6", "from 0 to `high`"),
        ("gray8", "adaptive-threshold", "size = 4", "odd"),
        ("gray8", "adaptive-threshold'\nsize = 3\nname = 'ink", "offset = inf", "-255 to 255"),
        ("gray8", "exposure", "target = 0", "up to 1"),
        ("rgb8", "white-balance", "speed = 2", "up to 1"),
        ("rgb8", "white-balance", "max_gain = 0.5", "1 to 256"),
        ("nv12", "temporal-denoise", "strength = 1", "0 to 0.99"),
        ("rgb8", "equalize", "", "nv12"),
        ("nv12", "exposure", "", "rgb8"),
        ("f32", "statistics", "", "integer"),
    ];
    for (format, op, key, cure) in cases {
        let stage =
            format!("[[source]]\nuri = 'pattern:'\nformat = '{format}'\nsize = [16, 9]\n[[stage]]\nop = '{op}'\n{key}");
        let error = Folder::new().run_text(&format!("{stage}\n[[sink]]\nuri = 'out.raw'")).err().expect(op);
        assert_eq!(error.location().map(|at| at.line()), Some(stage.lines().count()), "{error}");
        assert_says(error.help().unwrap(), &[cure]);
    }
}

#[test]
fn passes_have_names_follow_their_stage_and_fuse_with_its_neighbours() {
    let mut graph = chain("format = 'gray8', size = [64, 48]", &["op = 'equalize'", "op = 'gamma'"]);
    let mut options = PlanOptions::default();
    options.engine = Some(EngineKind::Cpu);
    ["equalize", "gamma"].into_iter().for_each(|name| graph.place(graph.find(name).unwrap(), EngineKind::Pva));
    let plan = Plan::new(&graph, &options).unwrap();
    let steps: Vec<String> = plan.steps().iter().map(|step| format!("{} on the {}", step.title(), step.lane)).collect();
    assert_eq!(steps, ["equalize/curve on the cpu", "equalize + gamma on the pva"]);
    assert_says(&plan.warnings()[0], &["equalize/curve", "no code for the pva"]);
}

fn steady_titles(graph: &Graph, engine: EngineKind) -> Vec<String> {
    let mut options = PlanOptions::default();
    options.gpu_memory = Some(GpuMemory::Shared);
    options.engine = Some(engine);
    Plan::new(graph, &options).unwrap().steady_steps().map(Step::title).collect()
}

#[test]
fn feedback_and_state_store_no_picture_of_their_own_after_the_first_frame() {
    let stages = ["op = 'levels'", "op = 'exposure'", "op = 'temporal-denoise'"];
    let graph = chain("format = 'bayer-rggb10', size = [64, 48]", &stages);
    for engine in [EngineKind::Cpu, EngineKind::Gpu] {
        let expected = ["exposure/means + levels + exposure + temporal-denoise", "exposure/pass + exposure/keep"];
        assert_eq!(steady_titles(&graph, engine), expected);
    }
}

#[test]
fn the_frame_before_is_read_where_it_was_computed() {
    let stages = ["op = 'box', size = 3", "op = 'previous'", "op = 'absdiff', inputs = ['box', 'previous']"];
    let graph = chain("format = 'gray8', size = [64, 48]", &stages);
    assert_eq!(steady_titles(&graph, EngineKind::Cpu), ["box", "previous + absdiff"]);
}

#[test]
fn means_that_their_own_frame_needs_end_the_kernel_that_gives_them() {
    let centered = Custom(|input, lowering| {
        let mean = lowering.means(input)?.channels[0];
        let centered =
            lowering.formula(Element::U8, |f| vec![f.read(input.channels[0]) - f.fetch(mean, 0, 0) + 128])?;
        Ok(Picture::new(input.spec.clone(), centered))
    });
    let mut graph = Graph::new();
    let layout = Layout::packed(Format::Gray8, Size::new(2, 2)).unwrap();
    let source = graph.source("source", FrameSpec::new(Format::Gray8, layout.size()), layout).unwrap();
    let blurred = graph.stage("box", &BoxBlur::new([3, 3], Border::Mirror), &[source]).unwrap();
    let centered = graph.stage("center", &centered, &[blurred]).unwrap();
    graph.sink("sink", centered).unwrap();
    assert_eq!(steady_titles(&graph, EngineKind::Cpu), ["center/means + box", "center"]);
}

struct Custom(fn(&Picture, &mut Lowering) -> Result<Picture, StageError>);

impl Operation for Custom {
    fn name(&self) -> &'static str {
        "misuse"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        self.0(&inputs[0], lowering)
    }
}

#[test]
fn an_operation_that_misuses_passes_is_told_how() {
    let cases = [
        (Custom(|input, lowering| lowering.recall(input)), "never keeps"),
        (Custom(|input, lowering| lowering.keep(input, input)), "does not recall"),
        (Custom(|input, lowering| lowering.routine(Routine::new("r"), &[input], input.spec.clone())), "has no code"),
        (
            Custom(|input, lowering| lowering.routine(Routine::new("r").on_cpu(|_| ()), &[], input.spec.clone())),
            "1 to 4",
        ),
        (
            Custom(|input, lowering| {
                // SAFETY: there is no kernel.
                let routine = unsafe { Routine::new("r").on_gpu("", [Launch::new("k", [1, 1], 2000)]) };
                lowering.routine(routine, &[input], input.spec.clone())
            }),
            "1 to 1024 threads",
        ),
    ];
    let mut graph = chain("format = 'gray8', size = [8, 8]", &[]);
    for (operation, part) in cases {
        assert_says(graph.stage("s", &operation, &[graph.find("source").unwrap()]).unwrap_err(), &[part]);
    }
}

#[test]
fn a_name_is_registered_once() {
    register::<Equalize>("spread").unwrap();
    assert!(chain("format = 'gray8', size = [8, 8]", &["op = 'spread'"]).find("spread/curve").is_some());
    ["spread", "sink"]
        .into_iter()
        .for_each(|name| assert_says(register::<Equalize>(name).unwrap_err().message(), &["taken"]));
}
