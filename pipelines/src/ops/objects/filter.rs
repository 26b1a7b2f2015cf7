use std::collections::BTreeMap;

use bytemuck::{NoUninit, bytes_of, cast_slice};
use planeflow::payload::{Column, List, ListWriter};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use schemars::JsonSchema;
use serde::Deserialize;

use super::outline::{Anchor, Outline, Point, anchor, contains};
use crate::error::suggest;
use crate::keys;
use crate::ops::items::{boxes_in, edges, list_in};
use crate::ops::within;

/// A class, or another column's value.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a name or a number")]
pub enum ClassName {
    /// As in its `labels`.
    Name(String),
    /// From 0.
    Number(u32),
}

/// Keeps the items of a list that pass all of its tests, in their order.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(extend("engines" = ["cpu", "gpu"]))]
#[non_exhaustive]
pub struct Filter {
    /// The classes to keep, by name or number. By default all.
    #[schemars(extend("live" = true))]
    pub classes: Vec<ClassName>,
    /// The words to keep in other columns, such as `{ direction = ["right"] }`.
    #[schemars(extend("live" = true))]
    pub words: BTreeMap<String, Vec<ClassName>>,
    /// The least `score`.
    #[schemars(extend("live" = true))]
    pub threshold: Option<f32>,
    /// The least width and height of a box, or one number for both, in the source's pixels.
    #[serde(deserialize_with = "keys::some_pair")]
    #[schemars(with = "Option<keys::Pair<f32>>", extend("live" = true))]
    pub min_size: Option<[f32; 2]>,
    /// Likewise, the most.
    #[serde(deserialize_with = "keys::some_pair")]
    #[schemars(with = "Option<keys::Pair<f32>>", extend("live" = true))]
    pub max_size: Option<[f32; 2]>,
    /// The corners of a polygon that a box must be in, in the source's pixels or in shares such as "80%".
    #[schemars(extend("live" = true))]
    pub zone: Option<Outline>,
    /// Whether to keep the boxes outside `zone` instead. False by default.
    #[schemars(extend("live" = true))]
    pub outside: bool,
    /// The point of a box that must be in `zone`. Its centre by default.
    #[schemars(extend("live" = true))]
    pub anchor: Anchor,
}

/// Kernels read it as it lies, and then its corners and its choices.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Rule {
    threshold: f32,
    min_size: [f32; 2],
    max_size: [f32; 2],
    anchor: f32,
    /// Negative if any score will do.
    score_cell: i32,
    has_sizes: u32,
    is_outside: u32,
    corners: u32,
    choices: u32,
}

/// A value that a cell may have. Those of one cell follow each other.
#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct Choice {
    cell: u32,
    value: f32,
}

impl Rule {
    fn keeps(&self, corners: &[Point], choices: &[Choice], row: &[f32]) -> bool {
        let is_chosen = |own: &[Choice]| own.iter().any(|choice| row[choice.cell as usize] == choice.value);
        let fits = |axis: usize| (self.min_size[axis]..=self.max_size[axis]).contains(&(row[axis + 2] - row[axis]));
        (self.score_cell < 0 || row[self.score_cell as usize] >= self.threshold)
            && choices.chunk_by(|a, b| a.cell == b.cell).all(is_chosen)
            && (self.has_sizes == 0 || fits(0) && fits(1))
            && (corners.is_empty() || contains(corners, anchor(edges(row), self.anchor)) != (self.is_outside != 0))
    }
}

fn lacks(list: &List, column: &str) -> StageError {
    let names = list.columns().iter().map(|&(name, _)| name);
    StageError::new(format!("the {} have no column {column:?}", list.name()), suggest(column, names))
}

fn choices(list: &List, column: &str, wanted: &[ClassName]) -> Result<Vec<Choice>, StageError> {
    let (words, cell) = match list.column(column).ok_or_else(|| lacks(list, column))? {
        (Column::Class(words) | Column::Word(words), cell) => (words, cell as u32),
        _ => return Err(StageError::new(format!("the column {column:?} has no words"), "name one that has")),
    };
    let mut choices = Vec::new();
    for wanted in wanted {
        let known = choices.len();
        match wanted {
            ClassName::Name(name) => {
                let equal = words.iter().enumerate().filter(|(_, word)| *word == name);
                choices.extend(equal.map(|(number, _)| Choice { cell, value: number as f32 }));
            }
            ClassName::Number(number) => choices.push(Choice { cell, value: *number as f32 }),
        }
        if let (ClassName::Name(name), true) = (wanted, choices.len() == known) {
            // Ultralytics gives classes that have no names their numbers as names.
            let is_nameless = |(number, word): (usize, &String)| word.is_empty() || word.parse() == Ok(number);
            let help = match words.iter().enumerate().all(is_nameless) {
                true => "they have no names here; give the detector `labels`, or use numbers".into(),
                false => suggest(name, words.iter().map(String::as_str).filter(|word| !word.is_empty())),
            };
            return Err(StageError::new(format!("unknown {column} {name:?}"), help));
        }
    }
    Ok(choices)
}

impl Filter {
    fn choices(&self, list: &List) -> Result<Vec<Choice>, StageError> {
        let mut all = Vec::new();
        if !self.classes.is_empty() {
            all = choices(list, "class", &self.classes).map_err(|error| error.at("classes"))?;
        }
        for (column, wanted) in &self.words {
            all.extend(choices(list, column, wanted).map_err(|error| error.at("words"))?);
        }
        Ok(all)
    }

    fn sizes(&self) -> Result<[[f32; 2]; 2], StageError> {
        let least = self.min_size.unwrap_or([0.0; 2]);
        let most = self.max_size.unwrap_or([f32::INFINITY; 2]);
        if !(0..2).all(|axis| (0.0..=most[axis]).contains(&least[axis])) {
            let message = format!("no box is from {least:?} to {most:?} in size");
            return Err(StageError::new(message, "keep `min_size` from 0 to `max_size`").at("min_size"));
        }
        Ok([least, most])
    }
}

impl Operation for Filter {
    fn name(&self) -> &'static str {
        "filter"
    }

    fn takes_content(&self, _: usize) -> bool {
        true
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let input = &inputs[0];
        let list = list_in(input, "put it after a stage that gives one; `convolve` filters a picture")?.clone();
        let has_sizes = self.min_size.or(self.max_size).is_some();
        if has_sizes || self.zone.is_some() {
            boxes_in(input)?;
        } else if self.outside {
            return Err(
                StageError::new("there is no `zone` to be outside of", "give one, or remove this").at("outside")
            );
        }
        let corners = self.zone.as_ref().map(|zone| zone.zone("the zone", input.spec.source_size())).transpose();
        let corners = corners.map_err(|error| error.at("zone"))?.unwrap_or_default();
        let choices = self.choices(&list)?;
        let [min_size, max_size] = self.sizes()?;
        let score_cell = match (self.threshold, list.column("score")) {
            (None, _) => -1,
            (_, Some((Column::F32, cell))) => cell as i32,
            _ => return Err(lacks(&list, "score").at("threshold")),
        };
        let most_score = if list.column("class").is_some() { 1.0 } else { f32::MAX };
        let rule = Rule {
            threshold: within("threshold", self.threshold.unwrap_or(0.0), 0.0..=most_score)?,
            min_size,
            max_size,
            anchor: self.anchor.share(),
            score_cell,
            has_sizes: has_sizes.into(),
            is_outside: self.outside.into(),
            corners: corners.len() as u32,
            choices: choices.len() as u32,
        };
        let table = [bytes_of(&rule), cast_slice(&corners), cast_slice(&choices)].concat();
        let routine = Routine::new("filter").following_its_input().undivided().with_table(&table).on_cpu(move |tile| {
            let input = tile.input(0);
            let header: &[f32] = input.row(0, 0);
            let mut kept = ListWriter::new(tile);
            let rows = list.items_of(input).map(|item| item.cells());
            rows.filter(|row| rule.keeps(&corners, &choices, row)).for_each(|row| kept.push_cells(row));
            kept.add_overflow(header[1] as usize);
            kept.set_fault(header[2] as usize);
        });
        // SAFETY: the kernel writes only the list's rows, which are as many and as wide as its input's.
        let routine = unsafe { routine.on_gpu(include_str!("filter.cuh"), [Launch::new("filter", [1, 1], 256)]) };
        lowering.routine(routine, &[input], input.spec.clone())
    }
}
