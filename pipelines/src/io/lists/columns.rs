//! The columns of a list, as its items in JSON show them, and each item's cells.

use std::collections::{BTreeMap, HashMap};

use planeflow::payload::{Column, Field};
use serde_json::{Map, Value};

use crate::names::intern;
use crate::ops::EDGES;

pub(super) type Object = Map<String, Value>;

/// The most words of a column, the most classes, and the most columns.
const MOST_WORDS: usize = 1 << 20;
const MOST_COLUMNS: usize = 1000;
/// They are floats even where a file has only whole numbers in them.
const FLOATS: [&str; 14] =
    ["x0", "y0", "x1", "y1", "score", "x", "y", "dx", "dy", "vx", "vy", "age_s", "unseen_s", "dwell_s"];

#[derive(Clone, PartialEq)]
enum Kind {
    /// Only nulls so far.
    Unknown,
    Integer {
        is_serial: bool,
    },
    Float,
    Word,
    /// Points or a mask.
    Shaped(Column),
    /// Nothing that a column can hold. Later releases may write such keys.
    Other,
}

impl Kind {
    fn of(value: &Value) -> Self {
        let is_number = |value: &Value| value.is_number() || value.is_null();
        let length = |point: &Value| point.as_array().filter(|all| all.iter().all(is_number)).map(Vec::len);
        match value {
            Value::Null => Self::Unknown,
            Value::Number(number) => {
                number.as_i64().map_or(Self::Float, |it| Self::Integer { is_serial: (0..1 << 48).contains(&it) })
            }
            Value::String(_) => Self::Word,
            Value::Array(all) if all.iter().all(is_number) => {
                Self::Shaped(Column::Points { count: all.len(), numbers: 1 })
            }
            Value::Array(all) => {
                match length(&all[0]).filter(|&first| all.iter().all(|point| length(point) == Some(first))) {
                    Some(numbers) => Self::Shaped(Column::Points { count: all.len(), numbers }),
                    None => Self::Other,
                }
            }
            _ => match value["size"][0].as_u64().filter(|&side| value["size"][1] == side && value["runs"].is_array()) {
                Some(side) => Self::Shaped(Column::Mask { side: side as usize }),
                None => Self::Other,
            },
        }
    }

    fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, kind) | (kind, Self::Unknown) => kind,
            (Self::Integer { is_serial: one }, Self::Integer { is_serial: other }) => {
                Self::Integer { is_serial: one && other }
            }
            (Self::Integer { .. } | Self::Float, Self::Integer { .. } | Self::Float) => Self::Float,
            (one, other) => {
                if one == other {
                    one
                } else {
                    Self::Other
                }
            }
        }
    }
}

struct Found {
    name: String,
    kind: Kind,
    /// How many items have a value in it.
    values: u64,
    /// Each with its number.
    words: HashMap<String, usize>,
}

/// What all of a file's items have.
#[derive(Default)]
pub(super) struct Survey {
    found: Vec<Found>,
    items: u64,
    labels: BTreeMap<usize, String>,
    /// The classes that have a name and no number.
    unnumbered: HashMap<String, usize>,
}

/// An item's class: its number and its name, as far as it has those.
fn class_of(item: &Object) -> (Option<f64>, Option<&str>) {
    let name = |key| item.get(key).and_then(Value::as_str);
    (item.get("class").and_then(Value::as_f64), name("label").or(name("class")))
}

fn number_of(words: &mut HashMap<String, usize>, word: &str) {
    if !words.contains_key(word) {
        words.insert(word.into(), words.len());
    }
}

impl Survey {
    /// Fails with what is wrong with the item.
    pub(super) fn add(&mut self, item: &Object) -> Result<(), String> {
        self.items += 1;
        match class_of(item) {
            (Some(class), _) if class.fract() != 0.0 || !(0.0..MOST_WORDS as f64).contains(&class) => {
                return Err(format!("has a `class` of {class}"));
            }
            (Some(class), Some(label)) => match self.labels.entry(class as usize).or_insert_with(|| label.into()) {
                known if known != label => {
                    return Err(format!("calls class {class} {label:?}, which was {known:?} before"));
                }
                _ => {}
            },
            (None, Some(label)) => number_of(&mut self.unnumbered, label),
            _ => {}
        }
        for (name, value) in item {
            let name = if name == "label" { "class" } else { name };
            let index = self.found.iter().position(|found| found.name == name).unwrap_or(self.found.len());
            if index == self.found.len() {
                self.found.push(Found { name: name.into(), kind: Kind::Unknown, values: 0, words: HashMap::new() });
            }
            let found = &mut self.found[index];
            found.kind = found.kind.clone().with(Kind::of(value));
            found.values += u64::from(!value.is_null());
            value.as_str().into_iter().for_each(|word| number_of(&mut found.words, word));
            if index >= MOST_COLUMNS || found.words.len() > MOST_WORDS {
                return Err(format!("takes the file past {MOST_COLUMNS} keys, or {MOST_WORDS} words under one"));
            }
        }
        Ok(())
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.found.iter().any(|found| found.name == name)
    }

    fn classes(&mut self) -> Column {
        let count = self.labels.keys().last().map_or(0, |last| last + 1);
        let mut names: Vec<String> = (0..count).map(|class| self.labels.remove(&class).unwrap_or_default()).collect();
        for name in in_order(&self.unnumbered) {
            let class = names.iter().position(|known| *known == name).unwrap_or(names.len());
            names.extend((class == names.len()).then(|| name.clone()));
            self.unnumbered.insert(name, class);
        }
        Column::Class(names.into())
    }

    /// Those of a box come first, if they `are_boxes`.
    pub(super) fn finish(mut self, are_boxes: bool) -> Columns {
        let classes = self.classes();
        let first = EDGES.into_iter().chain(["score", "class"]).filter(|_| are_boxes);
        let plain = |name| (name, if name == "class" { classes.clone() } else { Column::F32 });
        let mut all: Vec<_> = first.map(|name| (plain(name), HashMap::new())).collect();
        for Found { name, kind, values, words } in self.found {
            let name = intern(&name);
            let column = match kind {
                _ if all.iter().any(|((known, _), _)| *known == name) => continue,
                _ if name == "class" || FLOATS.contains(&name) => plain(name).1,
                Kind::Unknown | Kind::Float => Column::F32,
                Kind::Integer { .. } if values < self.items => Column::F64,
                Kind::Integer { is_serial } => {
                    if is_serial {
                        Column::Serial
                    } else {
                        Column::I64
                    }
                }
                Kind::Word => Column::Word(in_order(&words).into()),
                Kind::Shaped(Column::Points { count: count @ 1.., numbers: 1 }) if name == "descriptor" => {
                    Column::Bytes { count }
                }
                Kind::Shaped(column) if column.cells() > 0 => column,
                _ => continue,
            };
            all.push(((name, column), words));
        }
        let (columns, words) = all.into_iter().unzip();
        Columns { columns, words, classes: self.unnumbered }
    }
}

fn in_order(words: &HashMap<String, usize>) -> Vec<String> {
    let by_number: BTreeMap<_, _> = words.iter().map(|(word, number)| (number, word.clone())).collect();
    by_number.into_values().collect()
}

pub(super) struct Columns {
    pub(super) columns: Vec<(&'static str, Column)>,
    /// For each of those, its words' numbers.
    words: Vec<HashMap<String, usize>>,
    classes: HashMap<String, usize>,
}

fn float(value: &Value) -> f32 {
    value.as_f64().map_or(f32::NAN, |number| number as f32)
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

impl Columns {
    /// `row` is zeros.
    pub(super) fn fill(&self, item: &Object, mut row: &mut [f32]) {
        for ((name, column), words) in self.columns.iter().zip(&self.words) {
            let value = item.get(*name).unwrap_or(&Value::Null);
            let Some(cells) = row.split_off_mut(..column.cells()) else { return };
            match column {
                Column::Class(_) => {
                    let (number, label) = class_of(item);
                    cells[0] = number.or_else(|| Some(*self.classes.get(label?)? as f64)).unwrap_or(0.0) as f32;
                }
                Column::Word(_) => {
                    cells[0] = value.as_str().and_then(|word| words.get(word)).map_or(f32::NAN, |&it| it as f32)
                }
                Column::Points { .. } => {
                    let mut numbers = items(value).iter().flat_map(items).map(float);
                    cells.fill_with(|| numbers.next().unwrap_or(f32::NAN));
                }
                Column::Bytes { .. } => {
                    let bytes: &mut [u8] = bytemuck::cast_slice_mut(cells);
                    bytes.iter_mut().zip(items(value)).for_each(|(byte, value)| *byte = float(value) as u8);
                }
                Column::Mask { side } => {
                    let runs = items(&value["runs"]).iter().zip([false, true].into_iter().cycle());
                    let bits =
                        runs.flat_map(|(run, is_set)| std::iter::repeat_n(is_set, run.as_u64().unwrap_or(0) as usize));
                    let words: &mut [u32] = bytemuck::cast_slice_mut(cells);
                    bits.take(side * side)
                        .enumerate()
                        .for_each(|(bit, is_set)| words[bit / 32] |= u32::from(is_set) << (bit % 32));
                }
                _ if *name == "score" && value.is_null() => cells[0] = 1.0,
                _ => column
                    .write(value.as_i64().map_or(Field::Float(value.as_f64().unwrap_or(f64::NAN)), Field::from), cells),
            }
        }
    }
}
