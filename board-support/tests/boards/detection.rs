use std::collections::BTreeSet;

use planeflow_board::{Board, Identity};

use crate::Root;

/// A profile, a device tree's `compatible`, an L4T release and its JetPack.
const BOARDS: [(&str, &str, &str, &str); 21] = [
    ("nano", "p3449-0000-b00+p3448-0000-b00 jetson-nano tegra210", "32.7.1", "4.6.1"),
    ("nano", "p3450-0000 tegra210", "32.7.6", "4.6.6"),
    ("tx2", "quill tegra186", "32.7.4", "4.6.4"),
    ("tx2", "p3509-0000+p3636-0001 tegra186", "32.7.2", "4.6.2"),
    ("xavier-nx", "p3509-0000+p3668-0001 tegra194", "35.4.1", "5.1.2"),
    ("xavier-nx", "p3449-0000+p3668-0000 tegra194", "35.1.0", "5.0.2"),
    ("agx-xavier", "galen jetson-xavier p2822-0000+p2888-0001 tegra194", "35.6.2", "5.1.5"),
    ("orin-nano-4", "p3768-0000+p3767-0004 p3767-0004 tegra234", "36.3.0", "6.0"),
    ("orin-nano-4-super", "p3768-0000+p3767-0004-super p3767-0004 tegra234", "36.4.3", "6.2"),
    ("orin-nano-8", "p3509-0000+p3767-0003 tegra234 tegra23x", "35.5.0", "5.1.3"),
    ("orin-nano-8", "p3768-0000+p3767-0005 p3767-0005 tegra234", "36.4.0", "6.1"),
    ("orin-nano-8-super", "p3768-0000+p3767-0005-super p3767-0005 tegra234", "36.4.7", "6.2.1"),
    ("orin-nx-8", "p3768-0000+p3767-0001 p3767-0001 tegra234", "36.2.0", "6.0 DP"),
    ("orin-nx-8-super", "p3768-0000+p3767-0001-super p3767-0001 tegra234", "36.4.3", "6.2"),
    ("orin-nx-16", "some-carrier+p3767-0000 tegra234", "36.4.4", "6.2.1"),
    ("orin-nx-16-super", "p3768-0000+p3767-0000-super p3767-0000 tegra234", "36.5.0", "6.2.2"),
    ("agx-orin-32", "p3737-0000+p3701-0004 p3701-0004 tegra234", "35.3.1", "5.1.1"),
    ("agx-orin-64", "p3737-0000+p3701-0005 p3701-0005 tegra234", "39.2.0", "7.2"),
    ("agx-orin-64", "p3737-0000+p3701-0000 tegra234", "35.2.1", "5.1"),
    ("agx-thor", "p4071-0000+p3834-0008 p3834-0008 tegra264", "38.2.1", "7.0"),
    ("agx-thor", "p3971-0089+p3834-0008 tegra264", "38.4.0", "7.1"),
];

fn install_l4t(root: &Root, release: &str) {
    let (major, revision) = release.split_once('.').unwrap();
    let text = format!("# R{major} (release), REVISION: {revision}, GCID: 1, BOARD: generic\n# KERNEL_VARIANT: oot\n");
    root.write("etc", &[("nv_tegra_release", &text)]);
}

fn described(root: &Root) -> String {
    Identity::read(root.path()).unwrap().to_string()
}

#[test]
fn each_board_is_told_by_its_module() {
    for (name, compatible, l4t, jetpack) in BOARDS {
        let root = Root::jetson(compatible);
        install_l4t(&root, l4t);
        let identity = Identity::read(root.path()).unwrap();
        assert_eq!(identity.to_string(), format!("Kit ({name}), L4T {l4t} (JetPack {jetpack})"));
        assert_eq!(identity.soc.as_deref(), identity.board.unwrap().soc());
    }
    assert_eq!(BTreeSet::from(BOARDS.map(|(name, ..)| name)), Board::all().iter().map(Board::name).collect());
}

#[test]
fn a_pc_has_no_identity_and_another_makers_board_is_no_jetson() {
    let root = Root::new();
    assert_eq!(Identity::read(root.path()), None);
    root.write("proc/device-tree", &[("model", "Router\0"), ("compatible", "acme,storm\0acme,soc\0")]);
    assert!(!Identity::read(root.path()).unwrap().is_jetson());
    assert_eq!(described(&root), "Router");
}

#[test]
fn an_unknown_module_or_release_is_not_guessed() {
    let root = Root::jetson("p3768-0000+p3767-00009 tegra234");
    install_l4t(&root, "36.20.1");
    assert!(Identity::read(root.path()).unwrap().is_jetson());
    assert_eq!(described(&root), "Kit (a tegra234 with no built-in profile), L4T 36.20.1");
}

#[test]
fn a_container_is_told_by_its_release() {
    let root = Root::new();
    root.write("etc", &[("nv_tegra_release", "# R36 (release), REVISION: 4.3")]);
    assert_eq!(described(&root), "a Jetson of unknown model, L4T 36.4.3 (JetPack 6.2)");
}

#[test]
fn the_power_mode_has_the_name_that_the_board_gives_it() {
    let root = Root::jetson("p3668-0001 tegra194");
    let mode = |status: &str| {
        root.write("var/lib/nvpmodel", &[("status", status)]);
        Identity::read(root.path()).unwrap().power_mode
    };
    assert_eq!(mode("pmode:0001 fmode:quiet").unwrap(), "1");
    let modes = "# < POWER_MODEL ID=1 NAME=OLD >\n< POWER_MODEL ID=10 NAME=20W >\nGPU MAX_FREQ 1\n< POWER_MODEL ID=1 NAME=15W >";
    root.write("etc", &[("nvpmodel.conf", modes)]);
    assert_eq!([mode("pmode:0010\n"), mode("pmode:"), mode("")], [Some("20W".into()), None, None]);
    mode("pmode:0001 fmode:quiet");
    assert_eq!(described(&root), "Kit (xavier-nx), power mode 15W");
}
