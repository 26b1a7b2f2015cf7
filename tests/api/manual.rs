//! The manual's Rust is compiled, so a new page must not be left out.

use std::fs::{read_dir, read_to_string};
use std::path::Path;

#[test]
fn every_page_with_rust_in_it_is_a_doctest() {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let pages = read_dir(checkout.join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.chain(["README.md", "CHANGELOG.md", "CONTRIBUTING.md"].map(|name| checkout.join(name)));
    for page in pages.filter(|page| read_to_string(page).is_ok_and(|text| text.contains("```rust"))) {
        let name = page.file_name().unwrap().to_str().unwrap();
        assert!(include_str!("../src/manual.rs").contains(&format!("/{name}\")")), "add {name} to the doctests");
    }
}
