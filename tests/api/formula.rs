//! A user's formulas, against results worked out apart from them.

use planeflow::primitive::{Border, Channel, Formula, Lowering, Operation, Picture, StageError, Value};
use planeflow::surface::{Element, Format};
use planeflow::{FrameSpec, Graph, Size};
use planeflow_tests::{Target, packed, surface_of};

use crate::support::assert_refused;

const SAMPLES: [u8; 6] = [0, 7, 200, 255, 31, 2];

type Function = for<'f> fn(&'f Formula<'f>, Channel) -> Value<'f>;

struct Stage(Function);

impl Operation for Stage {
    fn name(&self) -> &'static str {
        "formula"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let results = lowering.formula(Element::I16, |pixel| vec![self.0(pixel, inputs[0].channels[0])])?;
        Ok(Picture::new(inputs[0].spec.with_format(Format::S16), results))
    }
}

/// Of [`SAMPLES`] as two rows.
fn results(function: Function) -> Result<Vec<i16>, String> {
    let (mut graph, layout) = (Graph::new(), packed(Format::Gray8, 3, 2));
    let source = graph.source("in", FrameSpec::new(Format::Gray8, Size::new(3, 2)), layout.clone()).unwrap();
    let stage = graph.stage("formula", &Stage(function), &[source]).map_err(|error| error.to_string())?;
    graph.sink("out", stage).unwrap();
    let bytes = Target::cpu().run(&graph, &surface_of(layout, &SAMPLES));
    Ok(bytes.as_chunks().0.iter().map(|&word| i16::from_le_bytes(word)).collect())
}

#[test]
fn each_kind_of_step_means_what_its_documentation_says() {
    let cases: [(Function, [i16; 6]); 12] = [
        (|f, c| (f.read(c) - 9) / 4, [-2, 0, 47, 61, 5, -1]),
        (|f, c| (f.read(c) - 9) >> 2, [-3, -1, 47, 61, 5, -2]),
        (|f, c| -100 / f.read(c), [0, -14, 0, 0, -3, -50]),
        (|f, c| (f.read(c) - 100) * 400, [-32768, -32768, 32767, 32767, -27600, -32768]),
        (|f, c| f.read(c) * 0.5, [0, 4, 100, 128, 16, 1]),
        (|f, c| (f.read(c).float() / f.read(c)).round(-5, 5), [-5, 1, 1, 1, 1, 1]),
        (|f, c| f.read(c).ge(31).select(f.read(c) & 12, f.read(c).ne(7)), [1, 0, 8, 12, 12, 1]),
        (|f, c| f.neighbour(c, [1, -1], Border::Mirror), [31, 2, 31, 7, 200, 7]),
        (|f, c| f.neighbour(c, [-1, 0], Border::Zero) + 1000 * f.y() - f.x(), [0, -1, 5, 1000, 1254, 1029]),
        (|f, c| f.read(c) * f.per_column(&[1, -1, 2]) + f.per_row(&[0.0, 10.0]), [0, -7, 400, 265, -21, 14]),
        (|f, c| f.lookup(&[5, -6, 700, 8], f.read(c) - 1), [5, 8, 8, 8, 8, -6]),
        (|f, c| f.fetch(c, f.read(c) - 6, 1 - f.y()) + f.fetch(c, 1, 0), [262, 38, 9, 207, 207, 7]),
    ];
    for (index, (function, expected)) in cases.into_iter().enumerate() {
        assert_eq!(results(function).unwrap(), expected, "case {index}");
    }
}

#[test]
fn misuse_is_refused_when_the_stage_is_added() {
    let cases: [(Function, &str); 10] = [
        (|f, c| (f.read(c) << 24) >> 24, "overflows 32 bits"),
        (|f, c| f.read(c).float() & 1, "integers for bitwise"),
        (|f, c| f.read(c).float().select(1, 2), "an integer to select by"),
        (|f, c| f.read(c).float().round(0, i32::MAX), "ordered bounds"),
        (|f, c| f.neighbour(c, [0, i32::MIN], Border::Zero), "at most 7 pixels"),
        (|f, c| f.neighbour(c, [0, 1], Border::Zero) + f.neighbour(c, [1, 0], Border::Mirror), "one border rule"),
        (|f, c| f.read(c) + f.per_row(&[1, 2, 3]), "an entry for each"),
        (|f, c| f.lookup(&[0; 0], f.read(c)), "1 to 65536 entries"),
        (|f, c| f.fetch(c, 0, 0), "to read a channel"),
        (|f, c| (0..9000).fold(f.read(c), |value, _| value + 1), "fewer than 8192 steps"),
    ];
    for (function, part) in cases {
        assert_refused(results(function), &[part]);
    }
}
