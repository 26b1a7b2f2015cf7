//! `--set`.

use crate::{assert_says, folder_with, planeflow, stderr};

const TABLES: &str = "\
[[source]] # the frames
uri = '-'
format = 'gray8'
size = [2, 1]

[[stage]]
op = 'threshold'
above = 5

[[stage]]
op = 'flip'

[[sink]]
uri = '-'
";
const INLINE: &str = "source = [{ uri = '-', format = 'gray8', size = [2, 1] }]
stage = [{ op = 'threshold', above = 5 }, { op = 'flip' }]
sink = [{ uri = '-' }]";

#[test]
fn a_key_is_replaced_or_added_however_the_tables_are_written() {
    let flags =
        "--set flip.direction=horizontal --set threshold.above=1 --set threshold.above=20 --set source.size=[4,1]";
    for text in [TABLES, &TABLES.replace('\n', "\r\n"), INLINE] {
        let folder = folder_with(text);
        let mut command = planeflow(&folder, &format!("run pipeline.toml {flags}"));
        command.write_stdin([10, 30, 30, 30]).assert().success().stdout(&[255u8, 255, 255, 0][..]);
    }
}

#[test]
fn a_wrong_setting_is_named_with_its_cure() {
    for (setting, parts) in [
        ("above=1", ["NAME.KEY=VALUE", "threshold.above=40"]),
        ("treshold.above=1", ["no table is named", "did you mean `threshold`"]),
        ("threshold.abov=1", ["unknown key", "did you mean `above`"]),
        ("threshold.above=high", ["above = \"high\"", "`above` takes"]),
        // A value cannot bring a key of its own.
        ("threshold.above=1\nname='x'", ["invalid type", "`above` takes"]),
    ] {
        let folder = folder_with(TABLES);
        let refusal = planeflow(&folder, "run pipeline.toml --set").arg(setting).assert().code(1);
        assert_says(stderr(&refusal), &parts);
    }
}
