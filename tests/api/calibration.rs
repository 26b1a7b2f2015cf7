//! Calibration files, and how a camera and the way back to source pixels follow the stages.

mod files;
mod moves;
mod packages;
mod stereo;

use planeflow::{Distortion, FrameSpec, Intrinsics, Size};
use planeflow_pipelines::{Error, load_calibration};
use planeflow_tests::chain_text;

use crate::support::{Folder, LENS, assert_refused, assert_says, cpu_plan, ramp};

const SOURCE: &str = "uri = 'pattern:', size = [64, 48], calibration = 'lens.yaml', frames = 1";

fn with_lens(text: &str) -> Folder {
    let folder = Folder::new();
    folder.write("lens.yaml", text);
    folder
}

fn spec_of(lens: &str, source: &str, stages: &[&str]) -> Result<FrameSpec, Error> {
    let graph = with_lens(lens).parse(&chain_text(source, stages, "null:"))?.graph()?;
    Ok(graph.spec(graph.sinks().next().unwrap()).unwrap().clone())
}

fn spec_after(stages: &[&str]) -> FrameSpec {
    spec_of(LENS, SOURCE, stages).unwrap()
}

#[test]
fn the_camera_follows_a_resize_and_a_letterbox() {
    let spec = spec_after(&["op = 'resize', size = [32, 12]", "op = 'letterbox', size = [64, 64]"]);
    let camera = spec.camera.as_ref().unwrap();
    assert_eq!(camera.size(), Some(Size::new(64, 64)));
    assert_eq!(camera.intrinsics(), Intrinsics { focal: [50.0, 25.0], center: [31.5, 31.5] });
    assert_eq!([[0.0, 20.0], [64.0, 44.0]].map(|corner| spec.to_source(corner)), [[0.0, 0.0], [64.0, 48.0]]);
}

#[test]
fn an_undistorted_point_goes_back_through_the_lens() {
    for stages in
        [["op = 'undistort'", "op = 'resize', size = [32, 24]"], ["op = 'resize', size = [32, 24]", "op = 'undistort'"]]
    {
        let spec = spec_after(&stages);
        assert_eq!(spec.camera.as_ref().unwrap().distortion(), Distortion::NONE);
        // Half a focal length right of the centre, where the lens scales by 1 - 0.2 / 4.
        let [x, y] = spec.to_source([16.0 + 12.5, 12.0]);
        assert!((x - (32.0 + 25.0 * 0.95)).abs() < 1e-9 && (y - 24.0).abs() < 1e-9, "{stages:?}: ({x}, {y})");
    }
}

#[test]
fn rectification_and_projection_set_the_corrected_camera() {
    let text = format!(
        "{}rectification_matrix: {{data: [0, -1, 0, 1, 0, 0, 0, 0, 1]}}\n\
         projection_matrix: {{data: [25, 0, 30, -5, 0, 25, 20, 0, 0, 0, 1, 0]}}",
        LENS.replace("-0.2", "0")
    );
    let camera = load_calibration(&with_lens(&text).path("lens.yaml")).unwrap();
    assert_eq!(camera.corrected().intrinsics(), Intrinsics { focal: [25.0; 2], center: [30.0, 20.0] });
    assert_eq!(camera.distort([55.0, 20.0]), [31.5, 23.5 - 50.0]);
}

#[test]
fn another_size_needs_the_pipeline_to_say_how_it_relates() {
    let (folder, larger) = (with_lens(LENS), SOURCE.replace("[64, 48]", "[128, 96]"));
    assert_refused(folder.run(&larger, &[], "null:"), &["64x48", "128x96", "calibration_fit"]);
    let text = chain_text(&format!("{larger}, calibration_fit = 'scale'"), &[], "null:");
    let graph = folder.parse(&text).unwrap().graph().unwrap();
    let camera = graph.spec(graph.find("sink").unwrap()).unwrap().camera.clone().unwrap();
    assert_eq!(camera.intrinsics(), Intrinsics { focal: [100.0; 2], center: [63.5, 47.5] });
}

#[test]
fn a_map_that_lies_mostly_outside_draws_a_warning() {
    let pipeline = with_lens(&LENS.replace("-0.2", "90")).parse(&chain_text(SOURCE, &["op = 'undistort'"], "null:"));
    assert_says(cpu_plan(&pipeline.unwrap().graph().unwrap()).warnings().concat(), &["outside the picture"]);
}

#[test]
fn rays_behind_the_camera_are_outside_the_picture() {
    let facing_back = format!("{LENS}rectification_matrix: [-1, 0, 0, 0, 1, 0, 0, 0, -1]");
    let pipeline = with_lens(&facing_back).parse(&chain_text(SOURCE, &["op = 'undistort'"], "null:"));
    assert_says(cpu_plan(&pipeline.unwrap().graph().unwrap()).warnings().concat(), &["100% of its map"]);
}

#[test]
fn the_camera_follows_a_sensor_mode_that_crops() {
    let camera = |fit: &str, stages: &[&str]| {
        spec_of(LENS, &format!("{SOURCE}, calibration_fit = {fit}"), stages).map(|spec| spec.camera.unwrap())
    };
    assert_eq!(
        camera("[8, 12, 32, 24]", &[]).unwrap().intrinsics(),
        Intrinsics { focal: [100.0; 2], center: [47.5, 23.5] }
    );
    let halved = camera("[8, 12, 32, 24]", &["op = 'resize', size = [32, 24]", "op = 'undistort'"]);
    assert_eq!(halved.unwrap().intrinsics(), Intrinsics { focal: [50.0; 2], center: [23.5, 11.5] });

    assert_refused(camera("[40, 0, 32, 24]", &[]), &["32x24 at (40, 0)", "64x48"]);
    assert_refused(camera("[0, 0, 0, 0]", &[]), &["empty"]);
    assert_refused(camera("[0, 0, 32, 24, 1]", &[]), &["[x, y, width, height]"]);
    assert_refused(camera("'crop'", &[]), &["[x, y, width, height]"]);
    assert_refused(
        camera("'exact'", &["op = 'undistort', calibration_fit = [0, 0, 32, 24]"]),
        &["no calibration to fit"],
    );
}

#[test]
fn a_file_with_no_size_serves_only_pictures_centred_on_its_principal_point() {
    let lens = LENS.replace("image_width: 64\nimage_height: 48\n", "");
    assert_eq!(spec_of(&lens, SOURCE, &[]).unwrap().camera, spec_after(&[]).camera);
    let larger = SOURCE.replace("[64, 48]", "[128, 96]");
    assert_refused(spec_of(&lens, &larger, &[]), &["states no size", "128x96", "image_width"]);
    assert_refused(spec_of(&lens, &format!("{larger}, calibration_fit = 'scale'"), &[]), &["no size", "image_width"]);
}

#[test]
fn zero_distortion_returns_the_input_exactly() {
    for zeros in [0, 4, 5, 8, 14] {
        let lens =
            LENS.replace("-0.2, 0, 0, 0, 0", &vec!["0."; zeros].join(", ")).replace("50, 0, 31.5", "47.3, 0, 29.1");
        let (folder, pixels) = (with_lens(&lens), ramp(64 * 48));
        folder.write("in.raw", &pixels);
        let source = "uri = 'in.raw', format = 'gray8', size = [64, 48], calibration = 'lens.yaml'";
        folder.run(source, &["op = 'undistort'"], "out.raw").unwrap();
        assert!(folder.read("out.raw") == pixels, "{zeros} zeros");
    }
}

#[test]
fn a_no_break_space_in_a_pipeline_is_named() {
    let text = "[[source]]\nuri = 'pattern:'\ncalibration =\u{a0}'lens.yaml'\n";
    assert_refused(with_lens(LENS).parse(text), &["pipeline.toml:3", "no-break space"]);
}
