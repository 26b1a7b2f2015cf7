//! The pipeline, drawn from left to right.

use std::collections::HashMap;

use maud::{Markup, html};
use planeflow::plan::Place;
use planeflow::profile::Profile;

use super::findings::{busy, modelled_ns, work};
use super::names::{inputs, name, places};
use crate::units::{percent, plain, shortened, time};

const WIDTH: usize = 168;
const GAP: usize = 28;
const LINE: usize = 18;
/// Of a group's stages, and of the characters in each.
const MOST_LINES: usize = 8;
const MOST_CHARACTERS: usize = 22;
/// A long pipeline shrinks to fit the page, but no further than its text can be read.
const LEAST_PERCENT: usize = 65;

struct Node {
    column: usize,
    top: usize,
    height: usize,
    inputs: Vec<Place>,
    lines: Vec<String>,
}

fn lines(profile: &Profile, place: Place) -> Vec<String> {
    let stages = if let Place::Step(index) = place { &profile.steps[index].stages[..] } else { &[] };
    let mut lines: Vec<String> = stages.iter().map(|stage| plain(stage)).collect();
    if lines.len() > MOST_LINES {
        lines.truncate(MOST_LINES - 1);
        lines.push(format!("and {} more", stages.len() - lines.len()));
    }
    if lines.is_empty() { vec![name(profile, place)] } else { lines }
}

/// What kind of place it is, which is also its class, and its time.
fn captions(profile: &Profile, place: Place) -> [String; 2] {
    let measured = format!("{} · {} busy", time(work(profile, place).p50_ns as f64), percent(busy(profile, place)));
    match place {
        Place::Source(_) => ["source".into(), measured],
        Place::Sink(_) => ["sink".into(), measured],
        Place::Step(index) => {
            let step = &profile.steps[index];
            [
                step.lane.to_string(),
                step.modelled.as_ref().map_or(measured, |model| format!("{} modelled", time(modelled_ns(model)))),
            ]
        }
    }
}

/// Each place stands one column after its latest input, and no higher than its first.
fn arrange(profile: &Profile) -> HashMap<Place, Node> {
    let (mut nodes, mut filled) = (HashMap::<Place, Node>::new(), HashMap::<usize, usize>::new());
    let mut order: Vec<Place> = places(profile).collect();
    // Sinks in the order of their inputs cross the fewest edges.
    order[profile.sources.len() + profile.steps.len()..].sort_by_key(|&sink| inputs(profile, sink)[0]);
    for place in order {
        let inputs = inputs(profile, place).to_vec();
        let column = inputs.iter().map(|input| nodes[input].column + 1).max().unwrap_or(0);
        let (lines, free) = (lines(profile, place), filled.entry(column).or_default());
        let (top, height) =
            (inputs.first().map_or(0, |input| nodes[input].top).max(*free), (lines.len() + 2) * LINE + 18);
        *free = top + height + GAP / 2;
        nodes.insert(place, Node { column, top, height, inputs, lines });
    }
    nodes
}

pub(super) fn draw(profile: &Profile, bottleneck: Option<Place>) -> Markup {
    let nodes = arrange(profile);
    let left = |node: &Node| node.column * (WIDTH + GAP);
    let width = nodes.values().map(|node| left(node) + WIDTH).max().unwrap_or(0) + 4;
    let height = nodes.values().map(|node| node.top + node.height).max().unwrap_or(0) + 4;
    let edge = |from: &Node, to: &Node| {
        let ([x0, y0], [x1, y1]) = ([left(from) + WIDTH, from.top + 2 * LINE], [left(to) - 2, to.top + 2 * LINE]);
        format!("M{x0} {y0}C{} {y0} {} {y1} {x1} {y1}m-7 -4l7 4l-7 4", x0 + GAP / 2, x1 - GAP / 2)
    };
    let fit = format!("max-width:100%;min-width:{}px;height:auto", width * LEAST_PERCENT / 100);
    html! {
        svg.diagram width=(width) height=(height) style=(fit) viewBox={ "-2 -2 " (width) " " (height) } role="img" aria-label="The pipeline" {
            @for place in places(profile) {
                @for input in &nodes[&place].inputs { path.edge d=(edge(&nodes[input], &nodes[&place])) {} }
            }
            @for place in places(profile) {
                @let (node, [kind, times]) = (&nodes[&place], captions(profile, place));
                g.node.(kind).hot[bottleneck == Some(place)] transform={ "translate(" (left(node)) " " (node.top) ")" } {
                    title { (name(profile, place)) }
                    rect.box width=(WIDTH) height=(node.height) rx="6" {}
                    text.kind x="10" y=(LINE) { (kind) }
                    @for (index, line) in node.lines.iter().enumerate() {
                        text x="10" y=((index + 2) * LINE) { (shortened(line, MOST_CHARACTERS)) }
                    }
                    text.times x="10" y=((node.lines.len() + 2) * LINE + 4) { (times) }
                }
            }
        }
    }
}
