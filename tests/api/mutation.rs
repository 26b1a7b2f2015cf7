//! No damage to a pipeline file, a calibration or an input causes a panic.

use fastrand::Rng;
use planeflow_tests::Target;

use crate::support::{Folder, LENS};

const PIPELINE: &str = "version = 1
[[source]]
uri = 'pattern:'
format = 'bayer-rggb10'
size = [ 64 , 48 ]
pitch = 128
shift = 2
frames = 1
calibration = 'lens.yaml'
calibration_fit = 'scale'
[[stage]]
op = 'levels'
black = 16
gains = [ 2.0 , 1 , 1.5 ]
[[stage]]
op = 'demosaic'
[[stage]]
op = 'color-matrix'
matrix = [[ 1 , 0 , 0 ], [0, 1, 0], [0, 0, 1]]
[[stage]]
op = 'undistort'
[[stage]]
op = 'convert'
format = 'rgb8'
[[stage]]
op = 'letterbox'
size = [ 32 , 32 ]
fill = 114
[[stage]]
op = 'gaussian'
size = 3
[[stage]]
op = 'absdiff'
inputs = [ 'letterbox' , 'gaussian' ]
[[stage]]
op = 'tensor'
std = 0.5
[[sink]]
uri = 'null:'
";

/// The sizes among them are small or past the limits, so that every mutant is quick to run.
const NUMBERS: &str = "0 1 2 3 7 -1 255 16385 4294967296 9223372036854775807 0.5 1e-320 1e308 nan inf -inf";
const OTHERS: &str = "'' 'é\u{301}💥' 'nv12' 'yuyv' 'f16' 's16' 'gray8' 'rgba16' 'bayer-bggr8' 'source' 'gaussian' 'gamma' \
                      'resize' 'gradient' 'tensor' [] [[]] {} true 1979-05-27 [[stage]] [[sink]] = \" # \r \0";

fn mutate(text: &str, rng: &mut Rng) -> String {
    let mut lines: Vec<String> = text.lines().map(String::from).collect();
    for _ in 0..rng.usize(1..=2) {
        let (at, other) = (rng.usize(..lines.len()), rng.usize(..lines.len()));
        match rng.u8(..8) {
            0 => drop(lines.remove(at)),
            1 => lines.swap(at, other),
            _ => {
                let mut words: Vec<&str> = lines[at].split(' ').collect();
                let word = rng.usize(2.min(words.len() - 1)..words.len());
                let choices = if words[word].parse::<f64>().is_ok() && rng.u8(..8) > 0 { NUMBERS } else { OTHERS };
                words[word] = rng.choice(choices.split(' ').collect::<Vec<_>>()).unwrap();
                lines[at] = words.join(" ");
            }
        }
    }
    lines.join("\n")
}

#[test]
fn a_changed_pipeline_runs_or_is_refused_with_a_place_and_a_cure() {
    const MUTANTS: u64 = 1500;
    let (folder, mut ran) = (Folder::new(), 0);
    for mut rng in (0..MUTANTS).map(Rng::with_seed) {
        let lens = LENS.replace(',', " ,").replace('[', "[ ");
        let (text, lens) = if rng.u8(..5) > 0 {
            (mutate(PIPELINE, &mut rng), lens)
        } else {
            (PIPELINE.into(), mutate(&lens, &mut rng))
        };
        folder.write("lens.yaml", &lens);
        let mut options = planeflow_pipelines::RunOptions::default();
        (options.plan, options.frames) = (Target::cpu().plan_options(), Some(1));
        match folder.parse(&text).and_then(|pipeline| pipeline.run(&options, &|_| ())) {
            Ok(_) => ran += 1,
            Err(error) => {
                let is_in_text = error.location().is_some_and(|at| text.get(at.span.clone()).is_some());
                assert!(is_in_text && error.help().is_some(), "{error}\n{text}\n{lens}");
            }
        }
    }
    assert!((MUTANTS / 20..MUTANTS / 2).contains(&ran), "{ran} mutants ran, so too few test the runner or the checks");
}

#[test]
fn a_changed_input_is_read_or_is_refused_with_a_cure() {
    let folder = Folder::new();
    for extension in ["y4m", "npy", "png", "jpg", "bmp", "pgm", "tiff"] {
        let name = format!("in.{extension}");
        folder.run("uri = 'pattern:', format = 'gray8', size = [8, 8], frames = 1", &[], &name).unwrap();
        let (whole, mut refused) = (folder.read(&name), 0);
        for mut rng in (0..100).map(Rng::with_seed) {
            let (mut bytes, at) = (whole.clone(), rng.usize(..whole.len()));
            if rng.bool() {
                bytes.truncate(at);
            } else {
                bytes[at] ^= 1 << rng.u8(..8);
            }
            folder.write(&name, &bytes);
            match folder.run(&format!("uri = '{name}', size = [8, 8]"), &[], "null:") {
                Ok(_) => assert!(bytes.len() + 12 >= whole.len(), "{name} was read from its first {at} bytes"),
                Err(error) if error.help().is_some() => refused += 1,
                Err(error) => panic!("no cure is given for {error}"),
            }
        }
        assert!(refused > 30, "{name}");
    }
}
