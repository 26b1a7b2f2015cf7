//! The parameters that `-p` and `--params-file` give a node.

use std::ffi::c_char;

use serde_json::{Value, json};

use super::node::Node;
use super::sys::{Strings, slice, string};
use crate::Error;

#[repr(C)]
struct Array<T> {
    values: *const T,
    size: usize,
}

/// `rcl_variant_t`, of which one pointer is set.
#[repr(C)]
struct Variant {
    flag: *const bool,
    integer: *const i64,
    float: *const f64,
    text: *const c_char,
    bytes: *const Array<u8>,
    flags: *const Array<bool>,
    integers: *const Array<i64>,
    floats: *const Array<f64>,
    texts: *const Strings,
}

/// How `rcl_params_t` and `rcl_node_params_t` both begin.
#[repr(C)]
struct Named<T> {
    names: *const *const c_char,
    values: *const T,
    count: usize,
    capacity: usize,
}

impl<T> Named<T> {
    /// # Safety
    ///
    /// ROS has filled it.
    unsafe fn entries(&self) -> Vec<(String, &T)> {
        // SAFETY: it then has so many of each.
        unsafe {
            slice(self.names, self.count).iter().map(|&name| string(name)).zip(slice(self.values, self.count)).collect()
        }
    }
}

impl Variant {
    /// # Safety
    ///
    /// ROS has filled it.
    unsafe fn value(&self) -> Option<Value> {
        // SAFETY: each pointer is then null or valid.
        unsafe {
            let found = [
                self.flag.as_ref().map(|flag| json!(flag)),
                self.integer.as_ref().map(|integer| json!(integer)),
                self.float.as_ref().map(|float| json!(float)),
                self.text.as_ref().map(|_| json!(string(self.text))),
                self.flags.as_ref().map(|all| json!(slice(all.values, all.size))),
                self.integers.as_ref().map(|all| json!(slice(all.values, all.size))),
                self.floats.as_ref().map(|all| json!(slice(all.values, all.size))),
                self.texts.as_ref().map(|all| json!(all.to_vec())),
            ];
            found.into_iter().flatten().next()
        }
    }
}

/// Whether the parts of a node's name fit a `pattern`, in which `*` is one part and `**` is any number.
fn fits(pattern: &[&str], name: &[&str]) -> bool {
    match pattern {
        [] => name.is_empty(),
        ["**", rest @ ..] => (0..=name.len()).any(|skipped| fits(rest, &name[skipped..])),
        [part, rest @ ..] => name.first().is_some_and(|own| [*own, "*"].contains(part)) && fits(rest, &name[1..]),
    }
}

pub(super) fn of(node: &Node) -> Result<Vec<(String, Value)>, Error> {
    fn parts(name: &str) -> Vec<&str> {
        name.trim_start_matches('/').split('/').collect()
    }
    let rcl = &node.library.rcl;
    let mut all = std::ptr::null_mut();
    // SAFETY: a context begins with its arguments. The copy that we are given is null or an `rcl_params_t`, and is ours.
    unsafe {
        let copied = (rcl.rcl_arguments_get_param_overrides)(&node.context, &mut all);
        node.library.check(copied, || "read its parameters".into())?;
        let Some(nodes) = all.cast::<Named<Named<Variant>>>().as_ref() else { return Ok(Vec::new()) };
        let own = nodes.entries().into_iter().filter(|(pattern, _)| fits(&parts(pattern), &parts(&node.name)));
        let own = own.flat_map(|(_, parameters)| parameters.entries());
        let own = own.filter_map(|(name, variant)| Some((name, variant.value()?))).collect();
        (rcl.rcl_yaml_node_struct_fini)(all);
        Ok(own)
    }
}
