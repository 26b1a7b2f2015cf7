//! Cargo cannot call this library `planeflow`, as the runtime has that name. `c/install` gives the file its soname.

fn main() {
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libplaneflow.so.0");
    println!("cargo::rerun-if-changed=build.rs");
}
