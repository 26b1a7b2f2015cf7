//! `planeflow cache`.

use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use planeflow::tune::{Device, Entry, Key, TimingCache};

use crate::Diagnostic;
use crate::timings::CacheArguments;
use crate::units::{plain, shortened, table, time};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    cache: CacheArguments,
}

#[derive(Subcommand)]
enum Action {
    /// Lists the entries, and the device that they were measured on
    Show,
    /// Adds other caches' entries; where both have one, the cache's own stays
    Merge {
        /// The caches to take entries from
        #[arg(required = true, value_name = "OTHER")]
        others: Vec<PathBuf>,
    },
    /// Forgets every entry
    Reset,
}

fn show(path: &Path) -> Result<String, Diagnostic> {
    let Some(cache) = TimingCache::load(path)? else {
        return Ok(format!("there is no timing cache at {}; `planeflow tune FILE` makes it\n", path.display()));
    };
    let row = |(key, entry): (&Key, &Entry)| {
        let choice =
            entry.goal().map(|goal| format!("a plan for {goal}")).or(entry.shape().map(|shape| shape.to_string()));
        let times = [entry.default_ns, entry.tuned_ns].map(|nanoseconds| time(nanoseconds as f64));
        [plain(&key.to_string()), shortened(&plain(&entry.name), 60), choice.unwrap_or("its cost, for sim".into())]
            .into_iter()
            .chain(times)
            .collect()
    };
    let foreign = if cache.device().matches(&Device::this()) { "" } else { ", which is not this machine" };
    let rows = table(&["key", "of", "choice", "default", "tuned"], cache.entries().map(row), |column| column > 2);
    Ok(format!(
        "{}: {} entries, measured on {}{foreign}\n{rows}",
        path.display(),
        cache.entries().len(),
        cache.device()
    ))
}

pub(crate) fn run(Arguments { action, cache: arguments }: &Arguments) -> Result<String, Diagnostic> {
    let (path, mismatch) = (arguments.path()?, arguments.mismatch());
    match action {
        Action::Show => show(&path),
        Action::Merge { others } => {
            let load = |other: &PathBuf| {
                TimingCache::load(other)?
                    .ok_or_else(|| Diagnostic::new(format!("there is no file {other:?}"), "check the path"))
            };
            let loaded = others.iter().map(load).collect::<Result<Vec<_>, _>>()?;
            // A new file that the user names gathers any one device's caches, while the default one is this machine's.
            let device = if arguments.cache.is_some() { loaded[0].device().clone() } else { Device::this() };
            let added: usize = TimingCache::edit(&path, &device, |cache| {
                loaded
                    .iter()
                    .zip(others)
                    .map(|(other, path)| cache.combine(other, mismatch).map_err(|error| error.in_file(path)))
                    .sum()
            })?;
            Ok(format!("added {added} entries to {}\n", path.display()))
        }
        Action::Reset => {
            let device = Device::this();
            let forgotten = TimingCache::edit(&path, &device, |cache| {
                cache.check_device(&device, mismatch)?;
                Ok(std::mem::replace(cache, TimingCache::new(device.clone())).entries().len())
            })?;
            Ok(format!("forgot {forgotten} entries of {}\n", path.display()))
        }
    }
}
