//! One camera and one pair, as ROS's calibrator and the SLAM and VIO packages lay them out.

use planeflow::{Camera, Distortion, Intrinsics, Size};
use planeflow_pipelines::load_calibration;

use super::with_lens;
use crate::support::assert_refused;

const RADIAL: Distortion = Distortion::RadialTangential([-0.2, 0.1, 0.01, 0.02, 0.0, 0.0, 0.0, 0.0]);
const FISHEYE: Distortion = Distortion::Fisheye([-0.2, 0.1, 0.01, 0.02]);
const PINHOLE: &str = "fx: 50, fy: 51, cx: 31.5, cy: 23.5";
const RADIAL_KEYS: &str = "k1: -0.2, k2: 0.1, p1: 0.01, p2: 0.02";
const FISHEYE_KEYS: &str = "k1: -0.2, k2: 0.1, k3: 0.01, k4: 0.02";
const SIZE: &str = "image_width: 64, image_height: 48";
/// The second camera's place in the first one's coordinates.
const TO_THE_RIGHT: &str = "[1, 0, 0, 0.1, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]";

const OST: &str = "\
# oST version 5.0 parameters

[image]
width
64
height
48

[narrow_stereo]

camera matrix
50.0 0.0 31.5
0.0 51.0 23.5
0.0 0.0 1.0

distortion
-0.2 0.1 0.01 0.02 0.0

rectification
1 0 0
0 1 0
0 0 1

projection
50 0 31.5 0
0 51 23.5 0
0 0 1 0
";

const OKVIS_CAMERA: &str = "     - {T_SC: # to the IMU
        POSE,
        image_dimension: [64, 48],
        distortion_coefficients: [-0.2, 0.1, 0.01, 0.02],
        distortion_type: radialtangential,
        focal_length: [50, 51],
        principal_point: [31.5, 23.5],
        camera_type: gray}

";

fn dotted(group: &str, keys: &str) -> String {
    keys.split(", ").map(|key| format!("{group}.{key}\n")).collect()
}

fn basalt(model: &str, keys: &str, cameras: usize) -> String {
    let poses =
        ["{px: 0, py: 0, pz: 0, qx: 0, qy: 0, qz: 1, qw: 0}", "{px: -0.1, py: 0, pz: 0, qx: 0, qy: 0, qz: 1, qw: 0}"];
    let lenses = format!("{{camera_type: {model}, intrinsics: {{{PINHOLE}, {keys}}}}},").repeat(cameras);
    format!("value0: {{T_imu_cam: [{}], intrinsics: [{lenses}], resolution: [[64, 48], [64, 48]]}}", poses.join(","))
}

fn camera(lens: Distortion) -> Camera {
    Camera::new(Size::new(64, 48), Intrinsics { focal: [50.0, 51.0], center: [31.5, 23.5] }, lens).unwrap()
}

#[test]
fn every_package_gives_the_same_camera() {
    let vins = format!(
        "{{model_type: PINHOLE, {SIZE}, projection_parameters: {{{PINHOLE}}}, distortion_parameters: {{{RADIAL_KEYS}}}}}"
    );
    let vins_fisheye = "{k2: -0.2, k3: 0.1, k4: 0.01, k5: 0.02, mu: 50, mv: 51, u0: 31.5, v0: 23.5}";
    let orb = dotted("Camera", &format!("width: 64, height: 48, {PINHOLE}, {RADIAL_KEYS}"));
    let svo = "intrinsics: {cols: 1, rows: 4, data: [50, 51, 31.5, 23.5]},
        distortion: {type: equidistant, parameters: {cols: 1, rows: 4, data: [-0.2, 0.1, 0.01, 0.02]}}";
    let matrix = "K: [50, 0, 31.5, 0, 51, 23.5, 0, 0, 1], D: [-0.2, 0.1, 0.01, 0.02, 0]";
    for (text, lens) in [
        (OST.into(), RADIAL),
        (dotted("Camera", &format!("type: PinHole, width: 64, height: 48, {PINHOLE}, {RADIAL_KEYS}")), RADIAL),
        (dotted("Camera", &format!("model: fisheye, cols: 64, rows: 48, {PINHOLE}, {FISHEYE_KEYS}")), FISHEYE),
        (format!("Camera: {{model: perspective, cols: 64, rows: 48, {PINHOLE}, {RADIAL_KEYS}, k3: 0}}"), RADIAL),
        (vins, RADIAL),
        (format!("%YAML:1.0\n{orb}Viewer.PointSize:2\nTbc: !!opencv-matrix\n   rows: 1\n   data:[1]\n"), RADIAL),
        (format!("{{model_type: KANNALA_BRANDT, fisheye: 0, {SIZE}, projection_parameters: {vins_fisheye}}}"), FISHEYE),
        (basalt("kb4", FISHEYE_KEYS, 1), FISHEYE),
        (basalt("pinhole-radtan8", RADIAL_KEYS, 1), RADIAL),
        (format!("%YAML:1.0\ncameras:\n{}", OKVIS_CAMERA.replace("POSE", TO_THE_RIGHT)), RADIAL),
        (format!("cameras: [{{camera: {{type: pinhole, {SIZE}, {svo}}}}}]"), FISHEYE),
        (format!("{{model: fisheye, {SIZE}, {matrix}}}"), FISHEYE),
        (format!("{{model: IMX219, {SIZE}, {matrix}}}"), RADIAL),
    ] {
        for text in [format!("\u{feff}{}", text.replace('\n', "\r\n")), text] {
            let folder = with_lens(&text);
            assert_eq!(load_calibration(&folder.path("lens.yaml")).expect(&text), camera(lens), "{text}");
            assert_eq!(folder.warnings(), [""; 0], "{text}");
        }
    }
}

#[test]
fn every_package_says_which_camera_is_on_the_left() {
    let orb = |group| dotted(group, &format!("{PINHOLE}, {FISHEYE_KEYS}"));
    let common = dotted("Camera", "type: KannalaBrandt8, width: 64, height: 48");
    let okvis = [TO_THE_RIGHT.replace("0.1", "0"), TO_THE_RIGHT.into()].map(|pose| OKVIS_CAMERA.replace("POSE", &pose));
    let ost = OST.replace("stereo]", "stereo/left]")
        + &OST.replace("stereo]", "stereo/right]").replace("50 0 31.5 0", "50 0 31.5 -5");
    for (text, [left, right]) in [
        (format!("{common}{}{}Stereo.T_c1_c2: {TO_THE_RIGHT}", orb("Camera1"), orb("Camera2")), ["Camera1", "Camera2"]),
        (format!("{common}{}{}Tlr: {TO_THE_RIGHT}", orb("Camera"), orb("Camera2")), ["Camera", "Camera2"]),
        (format!("cameras:\n{}", okvis.concat()), ["cam0", "cam1"]),
        (basalt("kb4", FISHEYE_KEYS, 2), ["cam0", "cam1"]),
        (ost, ["left", "right"]),
    ] {
        let folder = with_lens(&text);
        let parse = |left, right| {
            folder.parse(&format!(
                "source = [{{ uri = 'pattern:', name = 'left', calibration = 'lens.yaml#{left}' }},
                           {{ uri = 'pattern:', name = 'right', calibration = 'lens.yaml#{right}' }}]
                 sink = [{{ uri = 'null:', input = 'left' }}, {{ uri = 'null:', input = 'right' }}]"
            ))
        };
        parse(left, right).map(drop).expect(&text);
        assert_refused(parse(right, left), &["swapped"]);
        assert_refused(load_calibration(&folder.path("lens.yaml")), &["2 cameras", left, right]);
    }
}

#[test]
fn other_models_and_doubtful_keys_are_refused() {
    for (text, cause) in [
        (basalt("ds", "xi: 0.1, alpha: 0.5", 1), "\"ds\" is not supported"),
        (
            format!("{{model_type: MEI, projection_parameters: {{gamma1: 50}}, {RADIAL_KEYS}}}"),
            "\"MEI\" is not supported",
        ),
        (format!("{{model: inverse_brown_conrady, {PINHOLE}}}"), "is not supported"),
        (format!("{{{PINHOLE}, {FISHEYE_KEYS}}}"), "could be a fisheye's"),
        (format!("{{model: fisheye, {PINHOLE}, {RADIAL_KEYS}}}"), "a fisheye has 4"),
        (format!("{{{PINHOLE}, skew: 0.5}}"), "skew"),
        ("{fx: 50, fy: 51, cx: 31.5}".into(), "no `cy`"),
    ] {
        assert_refused(load_calibration(&with_lens(&text).path("lens.yaml")), &[cause]);
    }
}

#[test]
fn stellas_rectifier_gives_its_rectified_camera() {
    let side = |side| {
        format!("K_{side}: [60, 0, 30, 0, 60, 20, 0, 0, 1], D_{side}: [], R_{side}: [0, -1, 0, 1, 0, 0, 0, 0, 1]")
    };
    let folder = with_lens(&format!(
        "Camera: {{cols: 64, rows: 48, {PINHOLE}, focal_x_baseline: 5}}\nStereoRectifier: {{{}, {}}}",
        side("left"),
        side("right")
    ));
    let right = load_calibration(&folder.path("lens.yaml#StereoRectifier.right")).unwrap();
    assert_eq!((right.size(), right.position()), (Some(Size::new(64, 48)), [0.1, 0.0]));
    assert_eq!(folder.warnings(), [""; 0]);
}
