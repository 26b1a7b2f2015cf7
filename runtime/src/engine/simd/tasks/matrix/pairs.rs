//! Where in an input's rows the bytes lie that a direct matrix multiplies, two channels at a time.

use crate::engine::simd::arch::quad_lane;
use crate::primitive::{Axis, Channel, Node, Primitive, Program};
use crate::surface::Element;

/// The bytes of one load, and the pixels that it serves.
pub(super) const VECTOR: usize = 16;
pub(super) const GROUP: usize = 4;

/// How a group of pixels gets its samples.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Group {
    /// Where its load starts in the row.
    pub(super) start: u32,
    /// Gives a [quad](quad_lane) of the pixels' two samples.
    pub(super) picks: [u8; VECTOR],
}

/// A channel that is loaded, and perhaps picked or repeated.
struct Trace {
    /// The node of the load.
    load: usize,
    /// The byte of each pixel, and the row of each row.
    bytes: Vec<u32>,
    rows: Vec<u32>,
}

impl Trace {
    fn of(program: &Program, channel: Channel) -> Option<Self> {
        let node = &program.nodes[channel.node];
        let (channel, [columns, rows]) = match &node.primitive {
            Primitive::Resample(it) if it.is_pick() => {
                (node.inputs[channel.lane], [it.across.starts.clone(), it.down.starts.clone()])
            }
            _ => (channel, [node.size.width, node.size.height].map(|side| Axis::identity(side).starts)),
        };
        let Node { primitive: Primitive::Load { .. }, element: Element::U8, lanes, .. } = program.nodes[channel.node]
        else {
            return None;
        };
        let bytes = columns.iter().map(|column| column * lanes as u32 + channel.lane as u32).collect();
        Some(Self { load: channel.node, bytes, rows })
    }
}

/// Up to two of a matrix's channels, from the same rows.
pub(super) struct Pair {
    pub(super) input: usize,
    pub(super) plane: usize,
    pub(super) channels: Vec<usize>,
    /// The plane's row for each row.
    pub(super) rows: Vec<u32>,
    /// No load passes the row's end, unless the row is shorter than one.
    pub(super) groups: Vec<Group>,
    /// If each group is like the one before: how many bytes it lies further on, and the first one's picks.
    pub(super) regular: Option<(usize, [u8; VECTOR])>,
    pub(super) row_bytes: usize,
    /// The bytes that a group loads: a vector, or two.
    pub(super) span: usize,
}

/// The picks of `pixels`, for `span` bytes from `start` on. `None` if those do not hold them all.
fn picks(traces: &[&Trace], pixels: impl Iterator<Item = usize>, start: u32, span: usize) -> Option<[u8; VECTOR]> {
    let mut picks = [u8::MAX; VECTOR];
    for (place, pixel) in pixels.enumerate() {
        for (channel, trace) in traces.iter().enumerate() {
            let byte = trace.bytes[pixel].checked_sub(start).filter(|&byte| byte < span as u32)?;
            picks[2 * quad_lane(place, channel)] = byte as u8;
        }
    }
    Some(picks)
}

impl Pair {
    fn new(program: &Program, all: &[Trace], channels: Vec<usize>, span: usize) -> Option<Self> {
        let traces: Vec<&Trace> = channels.iter().map(|&channel| &all[channel]).collect();
        let (load, width) = (&program.nodes[traces[0].load], traces[0].bytes.len());
        let Primitive::Load { input, plane } = load.primitive else { return None };
        let row_bytes = load.size.width as usize * load.lanes;
        let pixels = |group: usize| GROUP * group..width.min(GROUP * (group + 1));
        let group = |group: usize| {
            let least = traces.iter().flat_map(|trace| &trace.bytes[pixels(group)]).min()?;
            let start = row_bytes.saturating_sub(span).min(*least as usize) as u32;
            Some(Group { start, picks: picks(&traces, pixels(group), start, span)? })
        };
        let first = picks(&traces, pixels(0), 0, span);
        let repeats = |&step: &usize| {
            (0..width.div_ceil(GROUP)).all(|group| {
                let own = picks(&traces, pixels(group), (group * step) as u32, span);
                // The last group may lack some pixels.
                own.zip(first).is_some_and(|(own, first)| {
                    own.iter().zip(first).all(|(&own, first)| own == first || own == u8::MAX)
                })
            })
        };
        Some(Self {
            input,
            plane,
            rows: traces[0].rows.clone(),
            groups: (0..width.div_ceil(GROUP)).map(group).collect::<Option<_>>()?,
            regular: (1..=span).find(repeats).zip(first),
            channels,
            row_bytes,
            span,
        })
    }

    /// The two pairs that hold all of `node`'s inputs, the second of them one alone, unless those are no loaded bytes or lie too far apart.
    pub(super) fn both(program: &Program, node: &Node) -> Option<[Self; 2]> {
        let traces: Vec<Trace> = node.inputs.iter().map(|&input| Trace::of(program, input)).collect::<Option<_>>()?;
        // From the last, so that YUV's pair is its chroma.
        let mut pairs: Vec<Vec<usize>> = Vec::new();
        for (index, trace) in traces.iter().enumerate().rev() {
            let has_room = |pair: &&mut Vec<usize>| matches!(pair[..], [other] if (traces[other].load, &traces[other].rows) == (trace.load, &trace.rows));
            match pairs.iter_mut().find(has_room) {
                Some(pair) => pair.insert(0, index),
                None => pairs.push(vec![index]),
            }
        }
        pairs.sort_by_key(Vec::len);
        let [second, first] = <[Vec<usize>; 2]>::try_from(pairs).ok().filter(|[single, _]| single.len() == 1)?;
        let pair = |channels: &Vec<usize>, span| Self::new(program, &traces, channels.clone(), span);
        [VECTOR, 2 * VECTOR].into_iter().find_map(|span| Some([pair(&first, span)?, pair(&second, span)?]))
    }

    /// Whether it is one channel that lies as a plain line does.
    pub(super) fn is_plain(&self) -> bool {
        self.channels.len() == 1 && self.regular.is_some_and(|(step, _)| step == GROUP)
    }
}
