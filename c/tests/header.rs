//! `include/planeflow.h` is what the sources give. `PLANEFLOW_UPDATE_GOLDEN=1` makes it so.

use std::path::Path;

use planeflow_pipelines::Goldens;

#[test]
fn the_header_is_current() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let config = cbindgen::Config::from_file(folder.join("cbindgen.toml")).unwrap();
    let mut header = Vec::new();
    cbindgen::Builder::new()
        .with_config(config)
        .with_src(folder.join("src/lib.rs"))
        .generate()
        .unwrap()
        .write(&mut header);
    let header = String::from_utf8(header).unwrap();
    Goldens::from_env().compare_lines(&header, &folder.join("include/planeflow.h")).unwrap();
}
