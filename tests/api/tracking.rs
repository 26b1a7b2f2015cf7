//! What `corners` and `track` refuse, and what their lists promise. `test_tracking.py` has their accuracy.

use std::collections::HashMap;

use planeflow::surface::Format;
use planeflow_pipelines::List;
use planeflow_tests::{chain, packed, samples_of, surface_of};

use crate::support::{Folder, assert_says};

const SIZE: [u32; 2] = [157, 99];

/// A frame's items by their columns' names, and its overflow.
type Found = (Vec<HashMap<&'static str, f64>>, usize);

/// Blocks of grey, after a move to the left by `shift`.
fn blocks([width, height]: [u32; 2], shift: u32) -> Vec<u8> {
    let grey = |x: u32, y: u32| fastrand::Rng::with_seed(u64::from((((x + shift) / 7) << 16) + y / 7)).u8(..);
    (0..height).flat_map(|y| (0..width).map(move |x| grey(x, y))).collect()
}

fn lists(size: [u32; 2], stage: &str, frames: &[Vec<u8>]) -> Vec<Found> {
    let graph = chain(&format!("format = 'gray8', size = {size:?}"), &[stage]);
    let spec = graph.spec(graph.sinks().next().unwrap()).unwrap();
    let (list, mut reference) = (spec.content_as::<List>().unwrap(), graph.reference());
    let found = |frame: &Vec<u8>| {
        let results = reference.evaluate(&[surface_of(packed(Format::Gray8, size[0], size[1]), frame)]).unwrap();
        let cells: Vec<f32> = samples_of(&results[0]).as_chunks().0.iter().map(|&it| f32::from_le_bytes(it)).collect();
        let names = ["x", "y", "score", "id", "age", "dx", "dy"];
        let items = list.items(&cells).map(|item| names.iter().filter_map(|&it| Some((it, item.get(it)?))).collect());
        (items.collect(), list.overflow(&cells))
    };
    frames.iter().map(found).collect()
}

fn least_distance((items, _): &Found) -> f64 {
    let pairs = (0..items.len()).flat_map(|at| items[..at].iter().map(move |other| (&items[at], other)));
    pairs.map(|(a, b)| (a["x"] - b["x"]).hypot(a["y"] - b["y"])).fold(f64::MAX, f64::min)
}

#[test]
fn bad_parameters_are_refused_with_their_line_and_range() {
    let cases = [
        ("gray8", 16, "corners", "cell = 3", "4 to 256"),
        ("gray8", 16, "corners", "capacity = 0", "1 to 16383"),
        ("gray8", 16, "corners", "threshold = 20", "to 1"),
        ("gray8", 16, "corners'\nmethod = 'fast", "threshold = 0.01", "1 to 254"),
        ("gray8", 16, "track", "min_distance = 33", "0 to 32"),
        ("gray8", 16, "track", "capacity = 99999999999", "1 to 16383"),
        ("gray8", 16, "track", "window = 33", "4 to 32"),
        ("gray8", 16, "track", "levels = 0", "1 to 8"),
        ("gray8", 16, "track", "max_error = nan", "0 to"),
        ("gray8", 16, "track", "min_correlation = 2", "-1 to 1"),
        ("gray8", 8193, "track", "", "`resize`"),
        ("rgb8", 16, "track", "", "gray8"),
        ("gray16", 16, "corners", "", "gray8"),
    ];
    for (format, width, op, key, cure) in cases {
        let source = format!("[[source]]\nuri = 'pattern:'\nformat = '{format}'\nsize = [{width}, 9]");
        let stage = format!("{source}\n[[stage]]\nop = '{op}'\n{key}");
        let error = Folder::new().run_text(&format!("{stage}\n[[sink]]\nuri = 'out.jsonl'")).err().expect(key);
        assert_eq!(error.location().map(|at| at.line()), Some(stage.lines().count()), "{error}");
        assert_says(error.help().unwrap(), &[cure]);
    }
}

#[test]
fn a_blank_frame_is_empty_and_ids_go_on_after_it() {
    let frames = [blocks(SIZE, 0), vec![90; (SIZE[0] * SIZE[1]) as usize], blocks(SIZE, 0)];
    for op in ["corners", "track"] {
        for method in ["fast", "harris", "shi-tomasi"] {
            let found = lists(SIZE, &format!("op = '{op}', method = '{method}'"), &frames);
            assert!(found[0].0.len() > 5 && found[1] == (vec![], 0) && found[2].0.len() == found[0].0.len());
            assert!(op == "corners" || found[2].0[0]["id"] == found[0].0.len() as f64);
        }
    }
}

#[test]
fn a_full_list_keeps_the_strongest_and_counts_the_rest() {
    for stage in ["op = 'corners', method = 'fast', cell = 8", "op = 'track', cell = 8"] {
        let [(mut all, none), (mut few, overflow)] =
            ["", ", capacity = 10"].map(|key| lists(SIZE, &format!("{stage}{key}"), &[blocks(SIZE, 0)]).remove(0));
        assert_eq!((none, few.len(), overflow), (0, 10, all.len() - 10));
        [&mut all, &mut few].into_iter().for_each(|items| items.sort_by(|a, b| b["score"].total_cmp(&a["score"])));
        assert!(few.iter().zip(&all).all(|(a, b)| (a["x"], a["y"]) == (b["x"], b["y"])));
    }
}

#[test]
fn tracks_keep_their_ids_and_are_refilled_apart() {
    let frames: Vec<_> = (0..60).map(|frame| blocks(SIZE, 3 * frame)).collect();
    let found = lists(SIZE, "op = 'track', cell = 16, min_distance = 10", &frames);
    let mut next_id = found[0].0.len() as f64;
    for ((before, _), now) in found.iter().zip(&found[1..]) {
        assert!(now.0.len() > 30 && least_distance(now) > 9.5);
        for track in &now.0 {
            if let Some(old) = before.iter().find(|old| old["id"] == track["id"]) {
                assert_eq!((track["age"], track["x"]), (old["age"] + 1.0, old["x"] + track["dx"]));
                assert!((track["dx"] + 3.0).hypot(track["dy"]) < 0.1, "{track:?}");
            } else {
                assert_eq!((track["id"], track["age"], track["dx"]), (next_id, 0.0, 0.0));
                next_id += 1.0;
            }
        }
    }
    assert!(found[59].0.iter().any(|track| track["age"] > 40.0));
}

#[test]
fn any_size_is_taken_and_a_still_picture_does_not_move() {
    for size in [[1, 1], [6, 40], [7, 7], [40, 9], [23, 24], [291, 13], [8192, 25]] {
        let found = lists(size, "op = 'track', window = 32, levels = 8, cell = 9", &vec![blocks(size, 0); 3]);
        assert!(found[2].0.iter().all(|track| (track["dx"], track["dy"]) == (0.0, 0.0)), "{size:?}");
        assert!(size[0].min(size[1]) < 20 || found[2].0[0]["age"] == 2.0, "{size:?}");
    }
}
