//! `planeflow sim`, of a pipeline over several hosts.

use planeflow_board::Board;
use planeflow_pipelines::sim::{Crossed, Part, Scenario, simulate_hosts};
use serde_json::json;

use super::hardware::Hardware;
use super::{Arguments, shortfall, summary};
use crate::Diagnostic;
use crate::report::Folder;
use crate::units::{bytes, percent, plain, table, time};

fn to_text(parts: &[Part], links: &[Crossed]) -> String {
    let mut text = String::new();
    let mut ends = Vec::new();
    for Part { host, workers, run, reach } in parts {
        let pool = if *workers > 1 { format!(", one of {workers} workers") } else { String::new() };
        text += &format!("host {}{pool}\n{}\n", plain(host), summary::to_text(run.outcome()));
        let sinks = run.outcome().profile.sinks.iter().filter(|sink| links.iter().all(|link| link.name != sink.name));
        ends.extend(sinks.map(|sink| {
            let latency = time(reach.as_nanos() as f64 + sink.latency.p50_ns as f64);
            format!("{} on {}: a modelled {latency} from the camera, at the median\n", plain(&sink.name), plain(host))
        }));
    }
    let row = |link: &Crossed| {
        let transit = time(link.transit.as_nanos() as f64);
        vec![plain(&link.name), bytes(link.bytes as u64), format!("{:.1}", link.fps), transit, percent(link.load)]
    };
    text +=
        &table(&["link", "a frame", "frames/s", "modelled transit", "of the link"], links.iter().map(row), |column| {
            column > 0
        });
    text + &ends.concat()
}

fn to_json(parts: &[Part], links: &[Crossed]) -> String {
    let part = |part: &Part| {
        let reach = part.reach.as_secs_f64() * 1e3;
        json!({ "host": part.host, "workers": part.workers, "reach_ms": reach, "run": summary::to_json(part.run.outcome()) })
    };
    let link = |link: &Crossed| {
        let transit = link.transit.as_secs_f64() * 1e3;
        json!({ "name": link.name, "bytes": link.bytes, "fps": link.fps, "transit_ms": transit, "load": link.load })
    };
    let [parts, links]: [Vec<_>; 2] = [parts.iter().map(part).collect(), links.iter().map(link).collect()];
    format!("{:#}\n", json!({ "version": 1, "parts": parts, "links": links }))
}

pub(super) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    let Hardware { platform, measured } = Hardware::named(arguments)?;
    let scenario = arguments.scenario.as_deref().map(Scenario::load).transpose()?.unwrap_or_default();
    let prepare = |part, board: Option<&str>| {
        let own = board.map(Board::find).transpose()?.map(|board| (board.platform(), None));
        let (platform, measured) = own.unwrap_or_else(|| (platform.clone(), measured.clone()));
        let simulation = arguments.bare(part, platform.clone())?.on(platform, measured);
        Ok::<_, Diagnostic>(if arguments.governor { simulation.governed()? } else { simulation })
    };
    let (parts, links) = simulate_hosts(|| arguments.pipeline.load(), &scenario, prepare)?;
    let mut text = if arguments.json { to_json(&parts, &links) } else { to_text(&parts, &links) };
    for (folder, (index, part)) in arguments.profile.iter().cycle().zip(parts.iter().enumerate()) {
        let saved =
            Folder::for_run(&folder.join(format!("host-{}", index + 1)), false)?.save(&part.run.outcome().profile)?;
        text.extend((!arguments.json).then_some(saved));
    }
    match parts.iter().find_map(|part| shortfall(part.run.outcome())) {
        Some(problem) => Err(Diagnostic::unmet(text, problem, format!("`--seed {}` replays this run", arguments.seed))),
        None => Ok(text),
    }
}
