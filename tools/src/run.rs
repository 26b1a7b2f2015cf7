//! `planeflow run`.

use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use planeflow::plan::Place;
use planeflow::profile::{Profiling, Verdict};
use planeflow_pipelines::ops::Total;
use planeflow_pipelines::{Delivery, Progress, RecordingSummary, RosNode, RunOptions, Summary};

use crate::Diagnostic;
use crate::arguments::{PipelineArguments, engine_line};
use crate::edits::Edits;
use crate::record::RecordArguments;
use crate::report::{Folder, to_text, while_saving};
use crate::service::{Service, ServiceArguments};
use crate::telemetry::{TelemetryArguments, Watch};
use crate::view::ViewArguments;

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    pipeline: PipelineArguments,
    /// Takes only the part of this `[[host]]` [default: all of the pipeline]
    #[arg(long, value_name = "NAME")]
    host: Option<String>,
    /// The rest is for ROS: `-r FROM:=TO`, `-r __ns:=/robot`, `-p STAGE.KEY:=VALUE`, `--params-file FILE`
    #[arg(long, value_name = "ARGUMENT", num_args = 0.., allow_hyphen_values = true)]
    ros_args: Option<Vec<String>>,
    /// Stops after this many frames of each source
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    frames: Option<u64>,
    /// Times every frame, and writes profile.json, trace.json and report.html to this folder
    #[arg(long, value_name = "DIR")]
    profile: Option<PathBuf>,
    /// Lets no two steps overlap while they are timed; --no-fuse times fused stages apart
    #[arg(long, requires = "profile")]
    synchronous: bool,
    #[command(flatten)]
    telemetry: TelemetryArguments,
    #[command(flatten)]
    recording: RecordArguments,
    #[command(flatten)]
    service: ServiceArguments,
    #[command(flatten)]
    view: ViewArguments,
}

/// Standard output may be carrying frames. If standard error is closed, the run has still succeeded.
fn tell(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar())
}

/// A line for each line and zone.
pub(crate) fn total_lines(totals: &[Total]) -> impl Iterator<Item = String> {
    totals.chunk_by(|a, b| (&a.stage, &a.name) == (&b.stage, &b.name)).map(|own| {
        let counts: Vec<String> = own.iter().map(|total| format!("{} {}", total.count, total.direction)).collect();
        format!("{}: {}: {}", own[0].stage.escape_debug(), own[0].name.escape_debug(), counts.join(", "))
    })
}

fn describe(
    Summary { plan, counts, engines, sinks, totals, deliveries, links, recording, elapsed, .. }: &Summary,
) -> String {
    let mut lines = vec![engine_line(plan)];
    lines.extend(engines.iter().map(|engine| format!("ran on: {engine}")));
    for step in plan.steps() {
        let stage = step.group.iter().flat_map(|group| &group.owners).next();
        lines.extend(
            stage.zip(step.runner()).map(|(stage, runner)| format!("{}: ran on {runner}", stage.escape_debug())),
        );
    }
    lines.extend(crate::plan::routes(plan));
    for (port, counts) in plan.sources().iter().zip(&counts.sources).filter(|(_, counts)| counts.copied > 0) {
        lines.push(format!(
            "{}: copied {} frame(s) that came in other memory than was planned",
            port.name.escape_debug(),
            counts.copied
        ));
    }
    for sink in sinks {
        lines.push(format!(
            "{}: {} frame(s) of {} to {}",
            sink.name.escape_debug(),
            sink.frames,
            sink.picture,
            sink.uri
        ));
    }
    for Delivery { sink, unit, sent, lost, .. } in deliveries {
        let lost_unit = if *unit == "clip" { "frame" } else { unit };
        lines.push(format!("{}: delivered {sent} {unit}(s), and lost {lost} {lost_unit}(s)", sink.escape_debug()));
    }
    lines.extend(links.iter().map(crate::report::link_line));
    if let Some(RecordingSummary { path, frames, skipped, .. }) = recording {
        lines.push(format!("recorded {frames} frame(s) to {path:?}, and skipped {skipped}"));
    }
    for (edge, cause, count) in &counts.drops {
        let port = match *edge {
            Place::Sink(index) => &plan.sinks()[index],
            Place::Source(index) | Place::Step(index) => &plan.sources()[index],
        };
        lines.push(format!("{}: dropped {count} frame(s), as {cause}", port.name.escape_debug()));
    }
    let frames = sinks.iter().map(|sink| sink.frames).max().unwrap_or(0);
    let seconds = elapsed.as_secs_f64();
    lines.push(format!(
        "{seconds:.3} s, {:.1} frames/s with reading and writing; {} step(s) a frame in {}",
        frames as f64 / seconds,
        plan.steady_steps().count(),
        HumanBytes(plan.peak_bytes() as u64)
    ));
    lines.extend(total_lines(totals));
    lines.join("\n") + "\n"
}

fn judge(verdicts: &[Verdict]) -> Result<String, Diagnostic> {
    let (met, unmet): (Vec<_>, Vec<_>) = verdicts.iter().partition(|verdict| verdict.is_met());
    met.iter().for_each(|verdict| tell(&format!("{verdict}\n")));
    if unmet.is_empty() {
        return Ok(String::new());
    }
    let unmet = unmet.iter().map(ToString::to_string).collect::<Vec<_>>().join(", and ");
    Err(Diagnostic::unmet(String::new(), unmet, "the report of `run --profile DIR` shows where the time goes"))
}

impl Arguments {
    fn options(&self) -> Result<RunOptions, Diagnostic> {
        let mut options = RunOptions::default();
        options.plan = self.pipeline.plan_options(options.plan)?;
        options.cpu = self.pipeline.cpu_options();
        options.frames = self.frames;
        self.recording.apply(&mut options);
        let how = if self.synchronous { Profiling::Synchronous } else { Profiling::Overlapped };
        options.is_watched = self.view.is_asked();
        options.profiling =
            (self.profile.is_some() || options.is_watched || self.service.metrics.is_some()).then_some(how);
        options.measures_ceilings = self.profile.is_some();
        Ok(options)
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<String, Diagnostic> {
    arguments.service.pin()?;
    let options = arguments.options()?;
    let edits = Edits::new(&arguments.pipeline.file);
    let node = arguments
        .ros_args
        .as_ref()
        .map(|rest| RosNode::start(&[&["--ros-args".into()], &rest[..]].concat()))
        .transpose()?;
    let parameters = node.as_ref().map(|node| node.settings(&arguments.pipeline.file)).transpose()?;
    let pipeline = arguments.pipeline.load_on(arguments.host.as_deref(), parameters.unwrap_or_default())?;
    let watch =
        arguments.profile.as_ref().map(|_| arguments.telemetry.watch(arguments.pipeline.board.as_ref())).transpose()?;
    let mut folder =
        arguments.profile.as_deref().map(|path| Folder::for_run(path, pipeline.is_capture())).transpose()?;
    if let Some(address) = arguments.service.metrics {
        tell(&format!("metrics: http://{}/metrics\n", crate::metrics::serve(address, options.control.clone())?));
    }
    let view = arguments.view.start(&options.control, &edits)?;
    view.iter().for_each(|view| tell(&format!("view: {}\n", view.address)));
    if view.is_some() && !pipeline.is_capture() {
        log::warn!(
            "the frames are read at full speed, and the view ends with them; \
             to watch for longer, add `--set SOURCE.fps=30 --set SOURCE.loop=true`"
        );
    }
    let service = Service::start(&arguments.service, &options.control, edits.clone())?;

    // It draws itself only on a terminal.
    let bar = ProgressBar::no_length().with_style(style("{spinner} {human_pos} frames, {per_sec:0}"));
    let progress = |Progress { done, total, .. }| {
        if let Some(total) = total.filter(|_| bar.length().is_none()) {
            bar.set_length(total);
            bar.set_style(style("{wide_bar} {human_pos}/{human_len} frames, {per_sec:0}, {eta} left"));
        }
        bar.set_position(done);
        watch.iter().for_each(Watch::frame_ended);
        service.beat();
    };
    let title = arguments.pipeline.file.file_name().unwrap_or_default().to_string_lossy();
    let summary = match folder.as_mut().filter(|_| pipeline.is_capture()) {
        Some(folder) => while_saving(folder, &options.control, &title, || pipeline.run(&options, &progress)),
        None => pipeline.run(&options, &progress),
    };
    bar.finish_and_clear();
    summary.iter().for_each(|summary| tell(&describe(summary)));

    // A run that failed is the one whose report is most wanted.
    let mut profile = options.control.profile();
    let saved = folder.zip(profile.as_mut()).map_or(Ok(()), |(mut folder, profile)| {
        profile.title = title.into();
        profile.telemetry = watch.map(|watch| watch.finish(Duration::from_nanos(profile.elapsed_ns)));
        profile.notes.extend(summary.as_ref().err().map(|error| format!("the run failed: {}", error.message())));
        tell(&format!("\n{}", to_text(profile)));
        folder.save(profile).map(|line| tell(&line))
    });
    view.iter().for_each(|view| view.end(summary.as_ref().err()));
    edits.warn_of_unsaved();
    summary.map_err(Diagnostic::from).and(saved)?;
    judge(profile.as_ref().map_or(&[], |profile| &profile.budgets))
}
