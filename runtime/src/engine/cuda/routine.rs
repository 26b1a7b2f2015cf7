//! A routine's CUDA source, behind a header that tells it where its pictures lie.

use crate::hal::Bound;
use crate::routine::Routine;
use crate::surface::Layout;

/// A `return` for each plane of `layout`, under `condition`.
fn planes(layout: &Layout, condition: &str, start: &str) -> String {
    let plane = |(index, plane): (usize, &crate::surface::Plane)| {
        let (offset, pitch, bytes, rows) = (plane.offset, plane.pitch, plane.row_bytes, plane.rows);
        format!(
            "        if ({condition}plane == {index}) return {{{start} + {offset}ull, {pitch}, {bytes}, {rows}}};\n"
        )
    };
    layout.planes().iter().enumerate().map(plane).collect()
}

pub(super) fn source(routine: &Routine, bound: &Bound) -> String {
    let input = |(index, layout)| planes(layout, &format!("index == {index} && "), &format!("starts[{index}]"));
    let inputs: String = bound.inputs.iter().enumerate().map(input).collect();
    let mut header = include_str!("routine.cuh").to_owned();
    let mut add_method = |method: &str| {
        header = header.replace("u8* workspace;", &format!("u8* workspace;\n    __device__ __forceinline__ {method}"));
    };
    if routine.beside > 0 {
        let first = bound.inputs.len() - routine.beside;
        let method =
            format!("Plane beside(int index, int plane = 0) const {{ return input({first} + index, plane); }}");
        add_method(&method);
    }
    if routine.state_bytes > 0 {
        add_method(&format!("u8* state() const {{ return input({}).start; }}", bound.inputs.len() - 1));
    }
    let header = header
        .replace("        // INPUTS\n", &inputs)
        .replace("        // OUTPUT\n", &planes(&bound.output, "", "starts[4]"));
    // The compiler's messages then count the author's own lines.
    format!("{header}#line 1\n{}", routine.source)
}
