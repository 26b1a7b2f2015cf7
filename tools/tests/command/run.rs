//! `planeflow run`.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;

use assert_cmd::assert::OutputAssertExt;

use crate::{MASKS, assert_says, folder_with, in_checkout, planeflow, process, stderr};

const PIPED: &str = "run pipeline.toml --input - --output -";

#[test]
fn frames_go_from_standard_input_to_standard_output_and_words_to_standard_error() {
    let folder = folder_with(MASKS);
    for (options, frames, steps) in [("--threads 1", 2, "1 step"), ("--no-fuse", 2, "2 step"), ("--frames 1", 1, "")] {
        let run = planeflow(&folder, &format!("{PIPED} {options}")).write_stdin([0, 5, 6, 255, 9, 9, 0, 0]).assert();
        let run = run.success().stdout(&[0u8, 0, 255, 255, 255, 255, 0, 0][..4 * frames]);
        assert_says(stderr(&run), &[&format!("sink: {frames} frame(s) of gray8 2x2"), steps]);
        assert!(!stderr(&run).contains(['\r', '\x1b']), "a progress bar was drawn on a pipe");
    }
}

#[test]
fn y4m_on_a_pipe_needs_no_format_and_keeps_its_rate() {
    let folder = folder_with("source = [{ uri = '-' }]\nsink = [{ uri = 'y4m:-' }]");
    let input = "YUV4MPEG2 W2 H2 F25:1 C420jpeg\nFRAME\nabcdefFRAME\nghijkl";
    let run = planeflow(&folder, "run pipeline.toml").write_stdin(input).assert().success();
    assert_says(crate::stdout(&run), &["YUV4MPEG2 W2 H2 F25:1", "\nFRAME\nabcdefFRAME\nghijkl"]);
}

#[test]
fn named_pipes_are_read_and_written_in_place() {
    let folder = folder_with(MASKS);
    std::process::Command::new("mkfifo").current_dir(&folder).args(["in", "out"]).assert().success();
    let (input, output) = (folder.path().join("in"), folder.path().join("out"));
    std::thread::spawn(move || fs::write(input, [9; 12]).unwrap());
    let reader = std::thread::spawn(move || fs::read(output).unwrap());
    planeflow(&folder, "run pipeline.toml --input in --output out").assert().success();
    assert_eq!(reader.join().unwrap(), [255; 12]);
}

#[test]
fn a_cut_pipe_keeps_its_whole_frames_and_fails() {
    let folder = folder_with(MASKS);
    let run = planeflow(&folder, PIPED).write_stdin([9; 7]).assert().code(1).stdout(&[255u8; 4][..]);
    assert_says(stderr(&run), &["3 bytes left over after 1 whole frame(s)"]);
}

#[test]
fn a_reader_that_goes_away_ends_the_run() {
    let folder = folder_with(MASKS);
    let mut command = process(&folder, "run pipeline.toml --frames 999999999 --output -");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
    assert_says(stderr(&child.wait_with_output().unwrap().assert().code(1)), &["has ended"]);
}

#[test]
fn a_redirection_does_not_hide_that_an_output_is_the_input() {
    let folder = folder_with(MASKS);
    let path = folder.path().join("frames.raw");
    fs::write(&path, [9; 8]).unwrap();
    let open = || File::options().read(true).append(true).open(&path).unwrap();
    for run in [
        process(&folder, "run pipeline.toml --input - --output frames.raw").stdin(open()).assert(),
        process(&folder, "run pipeline.toml --input frames.raw --output -").stdout(open()).assert(),
    ] {
        assert_says(stderr(&run.code(1)), &["would overwrite the input"]);
    }
    assert_eq!(fs::read(&path).unwrap(), [9; 8]);
}

#[test]
fn paths_are_relative_to_the_file_and_arguments_to_the_working_folder() {
    let (folder, inner) = (folder_with(MASKS), "inner");
    fs::create_dir(folder.path().join(inner)).unwrap();
    for (options, written) in [("", "out.raw"), (" --output there.raw", "inner/there.raw")] {
        planeflow(&folder.path().join(inner), &format!("run ../pipeline.toml{options}")).assert().success();
        assert_eq!(fs::read(folder.path().join(written)).unwrap().len(), 16);
    }
}

#[test]
fn without_a_gpu_asking_for_one_fails_and_auto_says_what_it_chose() {
    let folder = folder_with(MASKS);
    for command in ["run", "plan", "bench"] {
        let refused = planeflow(&folder, &format!("{command} pipeline.toml --engine gpu")).assert().code(1).stdout("");
        assert_says(stderr(&refused), &["the gpu engine is not available", "help:"]);
    }
    assert!(!folder.path().join("out.raw").exists());
    assert_says(
        stderr(&planeflow(&folder, "run pipeline.toml").assert().success()),
        &["engine: cpu (chosen by auto: "],
    );
}

#[test]
fn a_mistake_in_the_file_is_quoted_with_its_line_and_its_cure() {
    let wrong = MASKS.replace("above", "abve");
    let folder = folder_with(&wrong);
    let run = planeflow(&folder, "run pipeline.toml").assert().code(1).stdout("");
    assert_says(stderr(&run), &["error: unknown key", "pipeline.toml:13:1", "abve = 5", "help: did you mean `above`?"]);

    let folder = folder_with(&wrong.replace("= 5", &format!("= 5 #{:9999}", "")));
    let run = planeflow(&folder, "run pipeline.toml").assert();
    assert_says(stderr(&run), &["pipeline.toml:13: unknown key"]);
    assert!(stderr(&run).len() < 400, "a long line buries the message");
}

#[test]
fn a_warning_is_given_once_however_often_a_folders_pictures_change_size() {
    let folder =
        folder_with("source = [{ uri = 'in' }]\nstage = [{ op = 'tensor', mean = 99 }]\nsink = [{ uri = 'null:' }]");
    fs::create_dir(folder.path().join("in")).unwrap();
    for (name, picture) in [("in/1.pgm", "P5 1 1 255 a"), ("in/2.pgm", "P5 2 1 255 ab")] {
        fs::write(folder.path().join(name), picture).unwrap();
    }
    let run = planeflow(&folder, "run pipeline.toml").assert().success();
    assert_eq!(stderr(&run).matches("warning: stage \"tensor\"").count(), 1, "{}", stderr(&run));
}

#[test]
fn wrong_arguments_exit_with_2_and_failures_with_1() {
    let folder = folder_with(MASKS);
    for (arguments, code, cause) in [
        ("run pipeline.toml --frames 0", 2, "--frames"),
        ("run pipeline.toml --threads 0", 2, "--threads"),
        ("run pipeline.toml --engine tpu", 2, "cpu, gpu or pva, or auto"),
        ("plan pipeline.toml --json --dot", 2, "cannot be used with"),
        ("run absent.toml", 1, "absent.toml"),
        ("run pipeline.toml --memory-budget 1", 1, "past the budget"),
        ("run pipeline.toml --output pipeline.toml", 1, "would overwrite"),
        ("ops blur", 1, "gaussian"),
    ] {
        assert_says(stderr(&planeflow(&folder, arguments).assert().code(code).stdout("")), &[cause]);
    }
}

/// A scratch folder with a copy of the examples.
fn examples() -> tempfile::TempDir {
    let folder = tempfile::TempDir::new().unwrap();
    for entry in in_checkout("pipelines/examples").read_dir().unwrap().map(Result::unwrap) {
        if entry.path().is_file() {
            fs::copy(entry.path(), folder.path().join(entry.file_name())).unwrap();
        }
    }
    folder
}

#[test]
fn each_example_runs() {
    let outputs: [(&str, &str, &[u8]); 9] = [
        ("count", "count.mp4", b"\0\0\0"),
        ("isp", "developed/0000.png", b"\x89PNG"),
        ("edges", "edges.y4m", b"YUV4MPEG2 W1280 H720"),
        ("flow", "flow.y4m", b"YUV4MPEG2 W640 H360"),
        ("photos-to-tensor", "batch.npy", b"\x93NUMPY"),
        ("raw-to-tensor", "preview.png", b"\x89PNG"),
        ("stereo", "depth.npy", b"\x93NUMPY"),
        ("tags", "tags.jsonl", br#"{"version":1,"sequence":0,"timestamp_ns":0,"tags":[{"family":"36h11""#),
        ("tracks", "tracks.jsonl", br#"{"version":1,"sequence":0,"timestamp_ns":0,"tracks":[{"x":"#),
    ];
    let folder = examples();
    let names = folder.path().read_dir().unwrap().map(|entry| entry.unwrap().file_name());
    assert_eq!(names.filter(|name| name.to_string_lossy().ends_with(".toml")).count(), outputs.len());
    for (example, output, start) in outputs {
        let run = planeflow(&folder, &format!("run {example}.toml --frames 1")).assert().success();
        assert!(!stderr(&run).contains("warning"), "{}", stderr(&run));
        assert!(fs::read(folder.path().join("out").join(output)).unwrap().starts_with(start), "{example}");
    }
}

#[test]
fn the_command_that_new_suggests_runs() {
    for job in ["edges", "photos-to-tensor", "raw-to-tensor", "isp", "stereo", "tracks", "tags", "flow"] {
        let folder = tempfile::TempDir::new().unwrap();
        let said = planeflow(&folder, &format!("new {job}")).output().unwrap();
        let said = String::from_utf8([said.stdout, said.stderr].concat()).unwrap();
        let (_, command) = said.lines().find_map(|line| line.split_once("with: planeflow ")).unwrap();
        planeflow(&folder, &command.replace('"', "")).assert().success();
    }
}

#[test]
fn the_examples_for_a_users_files_read_all_of_them() {
    let folder = examples();
    fs::write(folder.path().join("many.toml"), MASKS).unwrap();
    planeflow(&folder, "run many.toml --frames 101 --output photos/").assert().success();
    for example in ["edges", "photos-to-tensor"] {
        let run = planeflow(&folder, &format!("run {example}.toml --input photos --output null:")).assert().success();
        assert_says(stderr(&run), &["101 frame(s)"]);
    }
    fs::write(folder.path().join("two.raw"), vec![1; 2 * 1920 * 1080 * 2]).unwrap();
    let run = planeflow(&folder, "run isp.toml --input two.raw --output null:").assert().success();
    assert_says(stderr(&run), &["2 frame(s)"]);
}
