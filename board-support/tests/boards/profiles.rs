use planeflow::pva::Machine;
use planeflow_board::{Board, BoardError};

use crate::{Root, assert_says};

/// The example in the manual.
pub(crate) fn example() -> String {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/boards.md")).unwrap();
    page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap().into()
}

pub(crate) fn load(text: &str) -> Result<Board, BoardError> {
    Board::find(Root::new().write("", &[("mine.toml", text)]).path().join("mine.toml").to_str().unwrap())
}

#[test]
fn a_soc_fixes_the_architecture_the_shift_and_the_pva_that_orin_nano_lacks() {
    for board in Board::all() {
        let expected = match board.soc().unwrap() {
            "tegra210" => (53, [Some(0), Some(0)], None),
            "tegra186" => (62, [Some(4), Some(2)], None),
            "tegra194" => (72, [Some(6), Some(4)], Some((1, 4))),
            "tegra234" => (87, [Some(6), Some(4)], Some((2, 2)).filter(|_| !board.name().starts_with("orin-nano"))),
            _ => (110, [None, None], Some((3, 2))),
        };
        let pva = board.pva().map(|machine| (machine.generation().number, machine.vpus()));
        let shifts = [10, 12].map(|bits| board.bayer_shift(bits));
        assert_eq!((board.gpu().architecture(), shifts, pva), expected, "{}", board.name());
        assert_eq!(board.unconfirmed().contains(&"raw10_shift".into()), expected.0 == 87, "{}", board.name());
        assert!(board.gpu_mhz().and(board.memory_bandwidth()).is_some() && !board.power_totals().is_empty());
    }
    assert_eq!(Board::default_for_pva().pva(), Some(Machine::default()));
}

#[test]
fn a_users_profile_is_read_and_needs_only_a_name_and_a_gpu() {
    let board = load(&example()).unwrap();
    assert_eq!((board.name(), board.gpu().multiprocessors(), board.gpu_mhz()), ("rover", 8, Some(612.0)));
    assert_eq!((board.memory_bandwidth(), board.cpu_cores(), board.cpu_mhz()), (Some(102.4e9), Some(4), Some(1420.0)));
    assert_eq!(board.pva(), Some(Machine::new(2, 1, 512.0, 358.4).unwrap()));
    assert_eq!(board.power_totals(), [["VDD_IN", "CAMERAS"]]);

    let least = load("version = 1\nname = 'x'\ngpu = { architecture = 87, multiprocessors = 2 }").unwrap();
    assert_eq!((least.pva(), least.bayer_shift(10), least.memory_bandwidth()), (None, None, None));
}

#[test]
fn a_bad_profile_is_refused_with_its_cause_and_cure() {
    let cases: [(&str, &str, &[&str]); 12] = [
        ("version = 1", "", &["no version", "`version = 1`"]),
        ("version = 1", "version = 2\nnew_key = 1", &["version 2", "reads 1"]),
        ("name = \"rover", "nmae = \"rover", &["line 2", "unknown field `nmae`", "`name`"]),
        ("\"rover\"", "\"rover", &["line 2", "docs/boards.md"]),
        ("\"rover\"", "\"a\\u001bb\"", &["cannot be a name"]),
        ("architecture = 87", "architecture = 8", &["`gpu.architecture` is 8", "8.7 as 87"]),
        ("multiprocessors = 8", "multiprocessors = 0", &["`gpu.multiprocessors` is 0", "1 to 1024"]),
        ("102.4", "nan", &["`memory_gb_s` is NaN"]),
        ("generation = 2", "generation = 4", &["`pva.generation` is 4", "1 to 3"]),
        ("raw10_shift = 6", "raw10_shift = 7", &["0 to 6"]),
        ("[[\"VDD_IN\"", "[[\"VDD_INN\"", &["\"VDD_INN\"", "`power.rails` lacks"]),
        ("[[\"VDD_IN\"", "[[\"CAMERAS\"", &["repeats a rail"]),
    ];
    for (from, to, parts) in cases {
        let error = load(&example().replace(from, to)).unwrap_err().to_string();
        assert_says(&error, parts);
        assert_says(&error, &["mine.toml"]);
    }
    assert_says(&load(&"#".repeat(70_000)).unwrap_err().to_string(), &["longer than"]);
    assert_says(&Board::find("orin").unwrap_err().to_string(), &["no board is called \"orin\"", "orin-nx-16"]);
    assert_says(&Board::find("absent.toml").unwrap_err().to_string(), &["cannot read \"absent.toml\""]);
}
