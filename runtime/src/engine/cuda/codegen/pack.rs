//! Gathering bytes into a word, in few instructions.

use super::emitter::{Emitter, Value};

/// Byte `.1` of a value.
pub(super) type Byte<'a> = (&'a Value, usize);

/// The word that a byte lies in, and its place there.
fn place<'a>(&(value, byte): &Byte<'a>) -> (&'a str, usize) {
    (&value.byte_of.0, value.byte_of.1 + byte)
}

/// The words that `bytes` lie in, if they are at most the two that one instruction picks from.
fn sources<'a>(bytes: &[Byte<'a>]) -> Option<[&'a str; 2]> {
    let words = || bytes.iter().map(|byte| place(byte).0);
    let ends = [words().min()?, words().max()?];
    words().all(|word| ends.contains(&word)).then_some(ends)
}

fn selector(bytes: &[Byte], [first, _]: [&str; 2]) -> String {
    let nibbles = bytes.iter().map(place).map(|(word, place)| place + if word == first { 0 } else { 4 });
    format!("{:#x}", nibbles.enumerate().map(|(index, nibble)| nibble << (4 * index)).sum::<usize>())
}

/// A word whose low bytes are `bytes`: one, two or four of them.
pub(super) fn pack(emitter: &mut Emitter, bytes: &[Byte]) -> String {
    if let Some([a, b, c, d]) =
        bytes.iter().map(|(value, _)| value.unsaturated.as_ref()).collect::<Option<Vec<_>>>().as_deref()
    {
        return emitter.int(format!("pack_saturated({a}, {b}, {c}, {d})"));
    }
    match sources(bytes) {
        Some([word, _]) if bytes.iter().map(place).eq((0..bytes.len()).map(|index| (word, index))) => word.into(),
        Some(words @ [a, b]) => emitter.int(format!("__byte_perm({a}, {b}, {})", selector(bytes, words))),
        None => {
            let [low, high] = [&bytes[..2], &bytes[2..]].map(|half| pack(emitter, half));
            emitter.int(format!("__byte_perm({low}, {high}, 0x5410)"))
        }
    }
}

/// The word of the `choice` whose condition holds, or else of `usual`.
pub(super) fn pack_either(emitter: &mut Emitter, usual: &[Byte], choices: &[(String, [Byte; 4])]) -> String {
    let all: Vec<Byte> = choices.iter().flat_map(|(_, bytes)| bytes).chain(usual).copied().collect();
    if choices.is_empty() {
        let word = pack(emitter, usual);
        if usual.iter().all(|byte| place(byte).0 != word) {
            emitter
                .packed
                .insert(word.clone(), usual.iter().map(place).map(|(word, place)| (word.into(), place)).collect());
        }
        return word;
    }
    let words = sources(&all);
    // With selectors to choose among, the choice is made once for all rows.
    let mut option = |bytes: &[Byte]| words.map_or_else(|| pack(emitter, bytes), |words| selector(bytes, words));
    let options: String =
        choices.iter().map(|(condition, bytes)| format!("{condition} ? {} : ", option(bytes))).collect();
    let chosen = format!("{options}{}", option(usual));
    match words {
        Some([a, b]) => emitter.int(format!("__byte_perm({a}, {b}, {chosen})")),
        None => emitter.int(chosen),
    }
}
