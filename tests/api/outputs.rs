//! An output never replaces an input, and a failed run leaves nothing that looks whole.

use std::os::unix::fs::symlink;

use crate::support::{Folder, LENS, assert_refused, assert_says};

fn pattern(frames: u32) -> String {
    format!("uri = 'pattern:', format = 'gray8', size = [64, 48], frames = {frames}")
}

#[test]
fn no_path_to_an_input_is_written() {
    let folder = Folder::new();
    folder.run(&pattern(2), &[], "in.y4m").unwrap();
    folder.run(&pattern(2), &[], "in/%02d.png").unwrap();
    folder.write("lens.yaml", LENS);
    folder.write("pipeline.toml", "");
    std::fs::create_dir(folder.path("links")).unwrap();
    std::fs::hard_link(folder.path("in.y4m"), folder.path("hard.y4m")).unwrap();
    for (target, link) in [("in.y4m", "soft.y4m"), ("in", "alias"), ("../in/01.png", "links/a.png")] {
        symlink(target, folder.path(link)).unwrap();
    }
    let state = || (["in.y4m", "in/01.png", "lens.yaml"].map(|name| folder.read(name)), folder.list(""));
    let before = state();
    for (input, output) in [
        ("in.y4m", "in.y4m"),
        ("in.y4m", "hard.y4m"),
        ("in.y4m", "soft.y4m"),
        ("soft.y4m", "raw:in.y4m"),
        ("in.y4m", "absent/../in.y4m"),
        ("in.y4m", "lens.yaml"),
        ("in.y4m", "pipeline.toml"),
        ("in", "in"),
        ("in", "alias/new.png"),
        ("in", "absent/../in/"),
        ("in/01.png", "in/%02d.png"),
        ("in/01.png", "absent/../alias/%02d.png"),
        ("links", "in/01.png"),
        ("links", "in/%02d.png"),
    ] {
        let source = format!("uri = '{input}', calibration = 'lens.yaml', frames = 1");
        assert_refused(folder.run(&source, &["op = 'gamma'"], output), &["would overwrite the input"]);
        assert!(state() == before, "{input} to {output}");
    }
    folder.run("uri = 'in/01.png'", &[], "in/copy-%d.png").unwrap();
    assert_eq!(folder.list("in"), ["00.png", "01.png", "copy-0.png"]);
}

#[test]
fn a_failed_run_leaves_the_earlier_output_and_nothing_else() {
    let folder = Folder::new();
    folder.run(&pattern(8), &[], "in/").unwrap();
    folder.write("in/000007.png", "not a picture");
    folder.write("out/old.npy", "earlier");
    for name in ["old.npy", "new.raw", "new.y4m", "%d.png"] {
        assert_refused(folder.run("uri = 'in'", &[], &format!("out/{name}")), &["000007.png"]);
        assert_eq!((folder.list("out"), folder.read("out/old.npy")), (vec!["old.npy".into()], b"earlier".into()));
    }
}

#[test]
fn one_full_device_fails_every_sink() {
    let folder = Folder::new();
    let text = format!("source = [{{ {} }}]\nsink = [{{ uri = 'out.npy' }}, {{ uri = '/dev/full' }}]", pattern(100));
    assert_refused(folder.run_text(&text), &["/dev/full", "free some space"]);
    assert_eq!(folder.list(""), [""; 0]);
}

#[test]
fn pictures_left_by_a_longer_run_draw_a_warning() {
    let folder = Folder::new();
    folder.run(&pattern(3), &[], "out/").unwrap();
    assert_eq!(folder.warnings(), [""; 0]);
    folder.run(&pattern(2), &[], "out/").unwrap();
    assert_says(folder.warnings().concat(), &["000002.png", "not from this run"]);
}
