//! An engine from outside, among the built-in ones.

mod engine;

pub(crate) use engine::{Late, NAME};
use fastrand::Rng;
use libtest_mimic::Trial;
use planeflow::profile::{Profile, Profiling};
use planeflow::surface::Format;
use planeflow::{EngineError, EngineKind, Plan, Stamp};
use planeflow_tests::{TIMEOUT, Target, assert_same_bytes, bytes_of, chain, packed, random};

const GREY: &str = "format = 'gray8', size = [96, 40]";

/// Nothing waits on the host between the push and the pull, so the next engine must wait for the outsider's event.
fn frames_go_to_and_from_an_engine_that_finishes_late(target: Target) {
    let stages =
        ["op = 'gaussian', size = 3", "op = 'threshold', above = 128, engine = 'late'", "op = 'box', size = 3"];
    let graph = chain(GREY, &stages);
    let session = target.start_profiled(&graph, Profiling::Overlapped);
    let mut reference = graph.reference();
    let mut random = Rng::with_seed(1);
    for _ in 0..20 {
        let frames = [(); 3].map(|()| random::frame(&mut random, packed(Format::Gray8, 96, 40)));
        for frame in &frames {
            session.push(graph.find("source").unwrap(), frame, Stamp::default(), TIMEOUT).unwrap();
        }
        for frame in frames {
            let found = session.pull(graph.find("sink").unwrap(), TIMEOUT).unwrap().unwrap();
            assert_same_bytes(&bytes_of(found.surface()), &bytes_of(&reference.evaluate(&[frame]).unwrap()[0]), "");
        }
    }
    let profile = Profile::from_json(&session.profile(TIMEOUT).unwrap().to_json()).unwrap();
    let late = profile.steps.iter().find(|step| step.lane.to_string() == NAME).unwrap();
    assert_eq!((&late.stages[..], late.phases.execution.count), (&["threshold".to_owned()][..], 60));
}

fn what_it_cannot_run_goes_to_the_cpu(target: Target) {
    let graph = chain(GREY, &["op = 'gamma'", "op = 'bilateral', size = 5, sigma_color = 20, sigma_space = 2"]);
    let plan = Plan::new(&graph, &target.plan_options()).unwrap();
    assert_eq!(plan.steps().iter().map(|step| step.lane.to_string()).collect::<Vec<_>>(), [NAME, "cpu"]);
    assert_eq!(
        plan.warnings(),
        ["stage \"bilateral\": it runs on the CPU, as the late engine cannot: it has no bilateral filter"]
    );
}

fn its_name_is_its_own(target: Target) {
    assert_eq!(NAME.parse(), Ok(target.kind()));
    assert_eq!(planeflow::register_engine(Late), Err(EngineError::NameTaken(target.kind())));
    assert!("early".parse::<EngineKind>().unwrap_err().to_string().ends_with("use cpu, gpu, pva or late"));
}

pub(crate) fn trials() -> Vec<Trial> {
    let name = "outsider::frames_go_to_and_from_an_engine_that_finishes_late";
    let among =
        Target::all().into_iter().map(|target| target.trial(name, frames_go_to_and_from_an_engine_that_finishes_late));
    let alone = [
        Target::Other(NAME).trial("what_it_cannot_run_goes_to_the_cpu", what_it_cannot_run_goes_to_the_cpu),
        Target::Other(NAME).trial("its_name_is_its_own", its_name_is_its_own),
    ];
    among.chain(alone).collect()
}
