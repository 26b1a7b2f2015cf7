//! What crossed between processes, and one report of several hosts' profiles.

use std::path::{Path, PathBuf};

use maud::{Markup, PreEscaped, html};
use planeflow::profile::{Link, Peer, Profile};

use super::findings::{bottleneck, frames_a_second};
use super::{Folder, html, to_text};
use crate::Diagnostic;
use crate::units::{bytes, plain, table, time};

const LINK_HEADER: [&str; 9] = ["Link", "Way", "Frames", "Lost", "Resent", "Refused", "Bytes", "Transit p50", "p99"];

pub(crate) fn link_line(link: &Link) -> String {
    let Link { name, frames, lost, resent, refused, .. } = link;
    let counts = if link.sends {
        format!("delivered {frames} frame(s), lost {lost}, resent {resent}")
    } else {
        format!("received {frames} frame(s)")
    };
    let transit = link
        .transit_ns
        .map(|[usual, worst]| format!("; transit p50 {}, p99 {}", time(usual as f64), time(worst as f64)));
    let way = if link.peers.iter().any(|peer| peer.shares_memory) { "; through shared memory" } else { "" };
    format!("{}: {counts}, and refused {refused} message(s){}{way}", plain(name), transit.unwrap_or_default())
}

fn link_row(host: &str, link: &Link) -> Vec<String> {
    let mut row = vec![plain(&format!("{host}{}", link.name)), if link.sends { "out" } else { "in" }.into()];
    row.extend([link.frames, link.lost, link.resent, link.refused].map(|count| count.to_string()));
    row.push(bytes(link.bytes));
    row.extend([0, 1].map(|index| link.transit_ns.map(|times| time(times[index] as f64)).unwrap_or_default()));
    row
}

/// How far each receiver's time of day can be trusted to be `host`'s, from the best round trip to it.
fn clock_lines(host: &str, links: &[Link]) -> Vec<String> {
    let mut peers: Vec<&Peer> = links.iter().flat_map(|link| &link.peers).filter(|peer| peer.name != host).collect();
    peers.sort_by_key(|peer| (&peer.name, peer.clock_error_ns.unwrap_or(u64::MAX)));
    peers.dedup_by(|later, first| later.name == first.name && first.shares_memory && later.shares_memory);
    let line = |peer: &&Peer| {
        let [own, other] = [host, &peer.name].map(plain);
        let way = if peer.clock_offset_ns < 0 { "behind" } else { "ahead of" };
        let offset = time(peer.clock_offset_ns.unsigned_abs() as f64);
        match peer.clock_error_ns {
            _ if peer.shares_memory => format!("{other} is on the machine of {own}, and has its clock"),
            Some(error) => {
                format!("the clock of {other} is {offset} {way} that of {own}, to within {}", time(error as f64))
            }
            None => format!("the clock of {other} was not compared with that of {own}"),
        }
    };
    peers.iter().map(line).collect()
}

fn rows(all: &[Vec<String>]) -> Markup {
    html! { @for row in all { tr { th { (row[0]) } @for cell in &row[1..] { td { (cell) } } } } }
}

/// The section of one profile's report.
pub(super) fn section(profile: &Profile) -> Option<Markup> {
    let links: Vec<_> = profile.links.iter().map(|link| link_row("", link)).collect();
    let clocks = clock_lines(profile.host.as_deref().unwrap_or(&profile.title), &profile.links);
    (!links.is_empty())
        .then(|| html! { (html::table(&LINK_HEADER, rows(&links))) @for line in clocks { p { (line) } } })
}

/// Writes a report of all `profiles` to `folder`, with each one's own below it.
pub(super) fn join(profiles: &[(PathBuf, Profile)], folder: &Path) -> Result<String, Diagnostic> {
    const HOST_HEADER: [&str; 5] = ["Host", "Frames a second", "p99 latency", "Dropped", "Slowest"];
    let mut hosts = Vec::new();
    let mut links = Vec::new();
    let mut clocks = Vec::new();
    let mut text = String::new();
    for (index, (path, profile)) in profiles.iter().enumerate() {
        let name = profile.host.clone().unwrap_or_else(|| path.display().to_string());
        let latency = profile.sinks.iter().map(|sink| sink.latency.p99_ns).max().unwrap_or(0);
        let dropped = profile.drops.iter().fold(0_u64, |all, drops| all.saturating_add(drops.count));
        let slowest = bottleneck(profile).map(|found| found.sentence).unwrap_or_default();
        hosts.push(vec![
            plain(&name),
            format!("{:.1}", frames_a_second(profile)),
            time(latency as f64),
            dropped.to_string(),
            slowest,
        ]);
        links.extend(profile.links.iter().map(|link| link_row(&format!("{name}: "), link)));
        clocks.extend(clock_lines(&name, &profile.links));
        Folder::for_drawing(&folder.join(format!("host-{}", index + 1)), None)?.save(profile)?;
        text += &format!("{}\n{}\n", plain(&name), to_text(profile));
    }
    let body = html! {
        header { h1 { (profiles[0].1.title) } p { (profiles.len()) " processes" } }
        section #hosts {
            h2 { "Hosts" }
            p { "A host's latency counts from the camera where that is on its machine, and else from a frame's arrival." }
            (html::table(&HOST_HEADER, rows(&hosts)))
            ul { @for (index, row) in hosts.iter().enumerate() { li { a href={ "host-" (index + 1) "/report.html" } { "The report of " (row[0]) } } } }
        }
        section #links { h2 { "Links" } (html::table(&LINK_HEADER, rows(&links))) }
        section #clocks {
            h2 { "Clocks" }
            p { "Transit times are corrected by these offsets, and so are as sure as they are. Stamps are not changed." }
            ul { @for line in &clocks { li { (line) } } }
        }
    };
    let head = html! {
        meta charset="utf-8";
        meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
        meta name="viewport" content="width=device-width, initial-scale=1";
        title { (profiles[0].1.title) " · planeflow hosts" }
        style { (PreEscaped(include_str!("style.css"))) }
    };
    text += &table(&LINK_HEADER, links, |column| column > 1);
    text.extend(clocks.iter().map(|line| format!("{line}\n")));
    let page = format!("{}{}</head><body>{}</body></html>\n", html::START, head.0, body.0);
    Ok(text + &Folder::for_drawing(folder, None)?.save_page(&page)?)
}
