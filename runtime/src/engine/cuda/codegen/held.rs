//! Windows that each thread holds in registers, for small filters of bytes.
//!
//! A thread computes its patch's surroundings again, and in return has no barrier to wait at and all its loads in
//! flight at once. Sizes are constants, so it is known which few patches have a row or word beyond the picture.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::coord::Coord;
use super::emitter::{Emitter, Value};
use super::evaluate::{At, Evaluator};
use super::pack::{Byte, pack_either};
use super::tiling::Window;
use crate::primitive::Border;
use crate::surface::Element;

/// Paced loads start with this many rows, and then go in runs.
const ROWS_AHEAD: i32 = 10;
const ROWS_AT_ONCE: i32 = 6;

impl Window {
    /// The four cells from column `4 * word` of `row`, both counted from the patch's corner.
    pub(super) fn held_word(&self, emitter: &Emitter, word: i32, row: i32) -> String {
        // A gradient computes whole words, and so may ask for more on behalf of a pixel that nobody reads.
        emitter.held.get(&(self.name(), word, row)).map_or("0", String::as_str).into()
    }

    fn held_words(&self, [reach, _]: [i32; 2]) -> std::ops::Range<i32> {
        (-reach).div_euclid(4)..(self.phase.patch[0] as i32 + reach + 3) / 4
    }

    /// `column` if any filter reads it, else the nearest that one does.
    fn computed_column(&self, [reach, _]: [i32; 2], column: i32) -> i32 {
        column.clamp(-reach, self.phase.patch[0] as i32 - 1 + reach)
    }

    /// The patch corners from which `offset` lies in the border, each with the offset that stands in for it, if any.
    fn stand_ins(&self, axis: usize, offset: i32) -> BTreeMap<i32, Option<i32>> {
        let Some((border, radius)) = self.border else { return BTreeMap::new() };
        let (length, radius) = ([self.phase.size.width, self.phase.size.height][axis] as i32, radius[axis] as i32);
        let outside = (-radius..0).chain(length..length + radius);
        let corners = outside.map(|at| at - offset).filter(|corner| (0..length).contains(corner));
        let inside = |corner: i32| border.resolve((corner + offset) as isize, length as usize);
        corners
            .filter(|corner| corner % self.phase.patch[axis] as i32 == 0)
            .map(|corner| (corner, inside(corner).map(|at| at as i32 - corner)))
            .collect()
    }
}

impl Evaluator<'_> {
    /// Declares what the phase's held windows lack for the patch's `row`. Those that only load are declared whole.
    pub(super) fn hold(&mut self, corner: At, row: i32) {
        for window in &self.phase.windows {
            let Some((reach, (_, radius))) = window.held_reach.zip(window.border) else { continue };
            let (phase, radius) = (&window.phase, radius[1] as i32);
            let rows = match phase.windows.is_empty() {
                true => -reach[1]..phase.patch[1] as i32 + reach[1],
                false => row - radius..row + radius + 1,
            };
            let (emitter, tables) = (&mut *self.emitter, &mut *self.tables);
            let mut inner = Evaluator { phase, emitter, tables, known: HashMap::new(), maps: HashMap::new(), ..*self };
            rows.for_each(|row| inner.declare_row(window, reach, corner, row));
        }
    }

    fn declare_row(&mut self, window: &Window, reach: [i32; 2], [x, y]: At, row: i32) {
        if self.emitter.held.contains_key(&(window.name(), 0, row)) {
            return;
        }
        let only_loads = window.phase.windows.is_empty();
        let top = if only_loads { self.paced(window, reach, y, row) } else { y.clone() };
        let words = match window.border {
            Some((rule @ (Border::Replicate | Border::Mirror), _)) if only_loads => {
                let rule = if rule == Border::Mirror { "mirror" } else { "replicate" };
                let y = top.plus(row).brought_inside(self.emitter, rule, window.phase.size.height);
                self.row_words(window, reach, [x, &y])
            }
            _ => {
                let words_of = |this: &mut Self, row: i32| {
                    this.hold([x, y], row);
                    this.row_words(window, reach, [x, &top.plus(row)])
                };
                let mut words = words_of(self, row);
                for (corner, other) in window.stand_ins(1, row) {
                    let others = other.map_or_else(|| vec!["0".into(); words.len()], |other| words_of(self, other));
                    for (word, other) in words.iter_mut().zip(others) {
                        *word = self.emitter.int(format!("{y} == {corner} ? {other} : {word}"));
                    }
                }
                words
            }
        };
        for (index, word) in window.held_words(reach).zip(words) {
            self.emitter.held.insert((window.name(), index, row), word);
        }
    }

    /// The patch's `top`, for loading `row` once earlier rows have arrived. If one wave of threads asked for all its
    /// rows at once, none would compute until memory had delivered the whole picture.
    fn paced(&mut self, window: &Window, reach: [i32; 2], top: &Coord, row: i32) -> Coord {
        // One filter alone has too little work to hide.
        let is_chained = window.border.is_some_and(|(_, radius)| reach[1] > radius[1] as i32);
        let late = row + reach[1] - ROWS_AHEAD;
        if late < 0 || !is_chained || !self.tiler.is_one_wave(&window.phase) {
            return top.clone();
        }
        let earlier = window.held_word(self.emitter, 0, late / ROWS_AT_ONCE * ROWS_AT_ONCE - reach[1]);
        Coord { base: self.emitter.int(format!("after({top}, {earlier}, s.output)")), ..top.clone() }
    }

    /// One row of the window, with the border on its left and right.
    fn row_words(&mut self, window: &Window, reach: [i32; 2], [x, y]: At) -> Vec<String> {
        let word = |word: i32| {
            let columns = [0, 1, 2, 3].map(|byte| window.computed_column(reach, 4 * word + byte));
            let stand_ins = columns.map(|column| window.stand_ins(0, column));
            let corners: BTreeSet<i32> = stand_ins.iter().flat_map(|stand_ins| stand_ins.keys().copied()).collect();
            let usual = columns.map(|column| self.cell(window, [x, y], Some(column)));
            let choice = |corner: i32| {
                let column = |byte: usize| stand_ins[byte].get(&corner).copied().unwrap_or(Some(columns[byte]));
                (corner, [0, 1, 2, 3].map(|byte| self.cell(window, [x, y], column(byte))))
            };
            let choices: Vec<_> = corners.into_iter().map(choice).collect();
            let choices: Vec<_> =
                choices.iter().map(|(corner, cells)| (format!("{x} == {corner}"), bytes(cells))).collect();
            pack_either(self.emitter, &bytes(&usual), &choices)
        };
        window.held_words(reach).map(word).collect()
    }

    /// The cell of `column`, or zero for `None`.
    fn cell(&mut self, window: &Window, [x, y]: At, column: Option<i32>) -> Value {
        let Some(column) = column else { return Value::new("0".into(), Element::U8) };
        // Beside the patch, a word is all that is worth loading.
        let alignment = if (0..window.phase.patch[0] as i32).contains(&column) { x.alignment } else { 4 };
        self.channels(&window.phase.channels, [&Coord { alignment, ..x.plus(column) }, y], true).swap_remove(0)
    }
}

fn bytes(cells: &[Value; 4]) -> [Byte<'_>; 4] {
    cells.each_ref().map(|cell| (cell, 0))
}
