//! Calibration files, and how a camera and the way back to source pixels follow the stages.

use planeflow::{Distortion, FrameSpec, Intrinsics, Size};
use planeflow_pipelines::load_calibration;
use planeflow_tests::chain_text;

use crate::support::{Folder, LENS, assert_refused, assert_says, cpu_plan};

const SOURCE: &str = "uri = 'pattern:', size = [64, 48], calibration = 'lens.yaml', frames = 1";

fn with_lens(text: &str) -> Folder {
    let folder = Folder::new();
    folder.write("lens.yaml", text);
    folder
}

fn spec_after(stages: &[&str]) -> FrameSpec {
    let graph = with_lens(LENS).parse(&chain_text(SOURCE, stages, "null:")).unwrap().graph().unwrap();
    graph.spec(graph.sinks().next().unwrap()).unwrap().clone()
}

#[test]
fn the_camera_follows_a_resize_and_a_letterbox() {
    let spec = spec_after(&["op = 'resize', size = [32, 12]", "op = 'letterbox', size = [64, 64]"]);
    let camera = spec.camera.as_ref().unwrap();
    assert_eq!(camera.size(), Size::new(64, 64));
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
fn files_load_as_people_save_them() {
    let cases = [
        (LENS.replace('\n', "\r\n"), [-0.2, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
        (format!("\u{feff}{LENS}"), [-0.2, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
        (LENS.replace("-0.2, 0, 0, 0, 0", "1., 2e-1,\n    3"), [1.0, 0.2, 3.0, 0.0, 0.0, 0.0, 0.0, 0.0]),
        (LENS.replace("-0.2, 0, 0, 0, 0", "1, 2, 3, 4, 5, 6, 7, 8, 0, 0"), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]),
        (LENS.replace("plumb_bob", "rational_polynomial").replace("-0.2, 0, 0, 0, 0", ""), [0.0; 8]),
    ];
    for (text, coefficients) in cases {
        let camera = load_calibration(&with_lens(&text).path("lens.yaml")).unwrap();
        assert_eq!(camera.distortion(), Distortion::RadialTangential(coefficients), "{text}");
        assert_eq!(camera.intrinsics(), Intrinsics { focal: [50.0; 2], center: [31.5, 23.5] }, "{text}");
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
fn files_that_cannot_be_used_are_refused() {
    let cases = [
        ("plumb_bob", "equidistant", "\"equidistant\" is not supported"),
        ("-0.2, 0, 0, 0, 0", "0, 0, 0, 0, 0, 0, 0, 0, 0.1", "thin-prism"),
        ("-0.2", ".nan", "lens.yaml"),
        ("50, 0, 31.5, 0, 50, 23.5, 0, 0, 1", "0, 0, 0, 0, 0, 0, 0, 0, 0", "focal length of zero"),
        ("50, 0, 31.5, 0, 50, 23.5, 0, 0, 1", "50, 0, 0, 0, 50, 0, 31.5, 23.5, 1", "transposed"),
        (", 0, 0, 1]", "]", "has 6 numbers"),
        ("image_width: 64", "image_width: 0", "16384"),
        ("image_width: 64", "cam0: {}", "not ROS camera_info YAML"),
        (LENS, "<?xml version=\"1.0\"?><opencv_storage/>", "not ROS camera_info YAML"),
    ];
    for (from, to, cause) in cases {
        let error = load_calibration(&with_lens(&LENS.replace(from, to)).path("lens.yaml")).unwrap_err();
        assert!(error.help().is_some(), "{error}");
        assert_says(error, &["lens.yaml", cause]);
    }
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
