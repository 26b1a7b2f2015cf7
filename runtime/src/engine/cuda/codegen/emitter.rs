//! Straight-line source in which every expression is computed once.

use std::collections::HashMap;
use std::fmt::{Display, Write};

use bytemuck::Pod;

use crate::surface::Element;

/// A sample in the generated code, with what is known about it.
#[derive(Clone)]
pub(super) struct Value {
    pub(super) name: String,
    /// Its bounds, if it is an integer.
    pub(super) range: (i64, i64),
    /// A word, and which of its bytes is this value's lowest. Packing bytes from there saves extracting them.
    pub(super) byte_of: (String, usize),
    /// What this is the 8-bit saturation of, which one instruction can both saturate and pack.
    pub(super) unsaturated: Option<String>,
}

impl Value {
    pub(super) fn new(name: String, element: Element) -> Self {
        let (low, high) = element.range().unwrap_or_default();
        Self { byte_of: (name.clone(), 0), name, range: (low.into(), high.into()), unsaturated: None }
    }
}

/// The expressions that were known before a block was opened.
#[must_use]
pub(super) struct Scope(usize);

#[derive(Default)]
pub(super) struct Emitter {
    source: String,
    depth: usize,
    /// Each expression's variable, by its number.
    known: HashMap<String, usize>,
    variables: usize,
    /// The words of windows in registers, by window, word and row.
    pub(super) held: HashMap<(String, i32, i32), String>,
    /// For a word that was packed from others, where each of its bytes came from.
    pub(super) packed: HashMap<String, Vec<(String, usize)>>,
}

impl Emitter {
    pub(super) fn line(&mut self, text: impl Display) {
        // Writing to a `String` cannot fail.
        let _ = writeln!(self.source, "{:indent$}{text}", "", indent = 4 * (self.depth + 1));
    }

    pub(super) fn open(&mut self, header: impl Display) -> Scope {
        self.line(format!("{header} {{").trim_start());
        self.depth += 1;
        Scope(self.variables)
    }

    pub(super) fn close(&mut self, scope: Scope) {
        if self.variables > scope.0 {
            self.known.retain(|_, number| *number < scope.0);
        }
        self.depth -= 1;
        self.line("}");
    }

    /// A constant of type `kind` that holds `expression`.
    pub(super) fn typed(&mut self, kind: &str, expression: String) -> String {
        let number = self.known.get(&expression).copied().unwrap_or(self.variables);
        if number == self.variables {
            self.line(format!("const {kind} v{number} = {expression};"));
            self.known.insert(expression, number);
            self.variables += 1;
        }
        format!("v{number}")
    }

    pub(super) fn int(&mut self, expression: String) -> String {
        self.typed("int", expression)
    }

    /// A new variable that may be assigned to, and so must not appear in [`int`](Self::int) until it is final.
    pub(super) fn variable(&mut self, initial: impl Display) -> String {
        let name = format!("v{}", self.variables);
        self.variables += 1;
        self.line(format!("int {name} = {initial};"));
        name
    }

    pub(super) fn value(&mut self, expression: String, element: Element) -> Value {
        Value::new(self.int(expression), element)
    }

    /// The unsigned byte `index` of `word`.
    pub(super) fn byte(&mut self, word: &str, index: usize) -> Value {
        if let Some((source, index)) = self.packed.get(word).map(|bytes| bytes[index].clone()) {
            return self.byte(&source, index);
        }
        // The compiler would take two instructions for a byte in the middle.
        let is_inner = matches!(index, 1 | 2);
        let byte = if is_inner {
            format!("__byte_perm({word}, 0, 0x444{index})")
        } else {
            format!("(u32){word} >> {} & 255", 8 * index)
        };
        Value { byte_of: (word.into(), index), ..self.value(byte, Element::U8) }
    }

    /// `sum >> shift`, saturated to `element` unless `range`, the sum's, shows that it fits.
    pub(super) fn saturated(&mut self, sum: &str, range: (i64, i64), shift: u32, element: Element) -> Value {
        let (low, high) = Value::new(String::new(), element).range;
        let range = (range.0 >> shift, range.1 >> shift);
        let fits = low <= range.0 && range.1 <= high;
        if fits && element == Element::U8 && shift.is_multiple_of(8) {
            return Value { range, ..self.byte(sum, shift as usize / 8) };
        }
        let shifted = if shift == 0 { sum.into() } else { self.int(format!("{sum} >> {shift}")) };
        if fits {
            return Value { range, ..Value::new(shifted, element) };
        }
        let clamped = self.value(format!("clamp({shifted}, {low}, {high})"), element);
        Value { unsaturated: (element == Element::U8).then_some(shifted), ..clamped }
    }

    pub(super) fn finish(self) -> String {
        self.source
    }
}

/// The read-only data of a kernel, in one block.
#[derive(Default)]
pub(super) struct Tables {
    bytes: Vec<u8>,
    /// The pointer expressions of tables that belong to something at this address.
    owned: HashMap<(usize, &'static str), String>,
}

impl Tables {
    /// Adds `entries`, and returns an expression for a pointer to them as `kind`.
    pub(super) fn add<T: Pod>(&mut self, kind: &str, entries: &[T]) -> String {
        self.bytes.resize(self.bytes.len().next_multiple_of(128), 0);
        let pointer = format!("(const {kind}*)(s.tables + {}ull)", self.bytes.len());
        self.bytes.extend_from_slice(bytemuck::cast_slice(entries));
        pointer
    }

    /// As [`add`](Self::add), but only the first time that `owner` asks for a table of this kind.
    pub(super) fn once<O, T: Pod>(
        &mut self,
        owner: &O,
        kind: &'static str,
        entries: impl FnOnce() -> Vec<T>,
    ) -> String {
        let key = (std::ptr::from_ref(owner).addr(), kind);
        if !self.owned.contains_key(&key) {
            let pointer = self.add(kind, &entries());
            self.owned.insert(key, pointer);
        }
        self.owned[&key].clone()
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.bytes
    }
}
