//! From a file's tables to a graph and a plan.

use planeflow::{ColorMatrix, Graph, GraphError, NodeId, Plan, PlanError, PlanOptions, Policy, Queue, Stamping};

use super::wiring::owner;
use super::{Entry, Pipeline, Sink, Source, Stage, cues, pairing};
use crate::error::suggest;
use crate::io::{self, Clock, Description, Uri};
use crate::{Error, List};

/// Lists are small, and a sink that stalls for a second should not hold a camera back.
const EVENTS_DEPTH: usize = 32;

pub(super) fn blame<T>(entry: &Entry<T>) -> impl Fn(GraphError) -> Error {
    |error| entry.blame(Error::from(error.cause).about(format_args!("{} {:?}", error.role, error.name)))
}

/// Whether a plan with `options` takes this machine's GPU, if there is one.
pub(crate) fn may_use_gpu(options: &PlanOptions) -> bool {
    !options.is_for_board && options.engine.is_none_or(|engine| engine == planeflow::EngineKind::Gpu)
}

fn find_all(graph: &Graph, names: &[String]) -> Vec<NodeId> {
    names.iter().filter_map(|name| graph.find(name)).collect()
}

/// The source, stage or further output that `entry` names in `key`.
fn find_read<T>(graph: &Graph, entry: &Entry<T>, key: &'static str, name: &str) -> Result<NodeId, Error> {
    let outputs: Vec<(&str, NodeId)> =
        owner(name).and_then(|stage| graph.find(stage)).into_iter().flat_map(|stage| graph.outputs(stage)).collect();
    let further = outputs.iter().find(|(output, _)| *output == name).map(|&(_, node)| node);
    further.or(graph.find(name).filter(|&node| !graph.is_inner(node))).ok_or_else(|| {
        let names = outputs.iter().map(|&(output, _)| output).chain(owner(name));
        entry.blame(Error::new(format!("no stage has an output {name:?}"), suggest(name, names)).at_key(key))
    })
}

fn find_inputs<T>(graph: &Graph, entry: &Entry<T>) -> Result<Vec<NodeId>, Error> {
    entry.inputs().iter().map(|name| find_read(graph, entry, "input", name)).collect()
}

fn queue(policy: Option<Policy>, depth: Option<usize>, stays_fresh: bool) -> Queue {
    let mut queue = Queue::new(policy.unwrap_or(if stays_fresh { Policy::KeepLatest } else { Policy::Block }));
    queue.depth = depth;
    queue
}

fn add_sink(graph: &mut Graph, entry: &Entry<Sink>, may_use_gpu: bool) -> Result<Vec<NodeId>, Error> {
    let inputs = find_inputs(graph, entry)?;
    if inputs.iter().any(|&input| !graph.have_one_rate(input, inputs[0])) {
        let message = format!("the slots of {:?} run at different rates", entry.name);
        return Err(
            entry.blame(Error::new(message, "give them one `every` and `when`, or a sink each").at_key("inputs"))
        );
    }
    let picture = |input: &NodeId| graph.spec(*input).map(ToString::to_string).unwrap_or_default();
    if let Some(odd) = inputs.iter().map(picture).find(|other| *other != picture(&inputs[0])) {
        let message = format!("the slots of {:?} differ: {} and {odd}", entry.name, picture(&inputs[0]));
        return Err(entry.blame(Error::new(message, "`convert` or `letterbox` them to match").at_key("inputs")));
    }
    if let Some(spec) = inputs.first().and_then(|&input| graph.spec(input)) {
        io::check_content(&entry.value.uri, spec, entry.value.batch.is_some()).map_err(|error| entry.blame(error))?;
    }
    let takes_compression = entry.value.uri.is_link() || matches!(entry.value.uri, Uri::Bag(..));
    if entry.value.link.compression.is_some() && !takes_compression && !entry.is_redirected {
        let message = "`compression` is for a topic, a bag or a key";
        return Err(
            entry.blame(Error::new(message, "remove it; a file's name says how it is stored").at_key("compression"))
        );
    }
    let gate = entry.when.as_ref().map(|name| find_read(graph, entry, "when", name)).transpose()?;
    if let Some(gate) = gate.filter(|_| entry.cuts_clips()) {
        return add_clips(graph, entry, inputs[0], gate);
    } else if entry.value.clip.is_some() && !entry.is_redirected {
        let help = "give `when`, and numbered videos such as `clips/%06d.mp4` as the `uri`";
        return Err(entry.blame(Error::new("`before_s` and `after_s` are for clips", help).at_key("uri")));
    }
    let add = |(name, input): (String, NodeId)| {
        let input = gate.map_or(Ok(input), |gate| cues::gated(graph, &name, input, gate)).map_err(blame(entry))?;
        let input = converted(graph, entry, &name, input)?;
        super::encoder::add_sink(graph, &name, &entry.value, input, may_use_gpu).map_err(blame(entry))
    };
    entry.node_names().into_iter().zip(inputs).map(add).collect()
}

/// `input`, as the sink called `name` holds it.
fn converted(graph: &mut Graph, entry: &Entry<Sink>, name: &str, mut input: NodeId) -> Result<NodeId, Error> {
    let uri = &entry.value.uri;
    let conversion = graph
        .spec(input)
        .map(|spec| io::conversion(uri, spec, io::hardware_use(uri, spec), entry.value.link.compression));
    for operation in conversion.transpose().map_err(|error| entry.blame(error))?.unwrap_or_default() {
        input = graph.stage(&format!("{name}/{}", operation.name()), &*operation, &[input]).map_err(blame(entry))?;
    }
    Ok(input)
}

fn add_clips(graph: &mut Graph, entry: &Entry<Sink>, input: NodeId, gate: NodeId) -> Result<Vec<NodeId>, Error> {
    let refuse = |key, message, help| Err(entry.blame(Error::new(message, help).at_key(key)));
    if graph.period(input) > 1 || graph.is_gated(input) {
        return refuse("input", "clips need every frame", "name a stage that has no `every` and no `when`");
    } else if entry.value.policy.is_some_and(|policy| policy != Policy::Block) {
        return refuse("queue", "clips have a queue of their own, which never holds a camera back", "remove `queue`");
    } else if entry.value.rotation.bytes.is_some() {
        return refuse("rotate_bytes", "a clip does not end by its size", "use `rotate_s`");
    }
    let picture = converted(graph, entry, &entry.name, input)?;
    let cues = cues::cues(graph, &entry.name, picture, gate).map_err(blame(entry))?;
    let sinks = entry.node_names().into_iter().zip([picture, cues]);
    sinks.map(|(name, input)| graph.sink(&name, input).map_err(blame(entry))).collect()
}

fn are_events(graph: &Graph, node: NodeId) -> bool {
    graph.spec(node).and_then(|spec| spec.content_as()).is_some_and(|list: &List| list.name() == "events")
}

impl Entry<Sink> {
    /// Its sink in the graph, or a batch's one for each slot.
    pub(crate) fn nodes(&self, graph: &Graph) -> Vec<NodeId> {
        find_all(graph, &self.node_names())
    }

    /// For each of those, the sources that feed it, by their places in the file. The first gives it its stamps.
    pub(crate) fn upstream(&self, graph: &Graph) -> Vec<Vec<usize>> {
        let place = |source| graph.sources().position(|id| id == source);
        self.nodes(graph)
            .into_iter()
            .map(|node| graph.sources_of(node).into_iter().filter_map(place).collect())
            .collect()
    }
}

impl Source {
    /// As `describe`, but a camera is taken at its table's word: whatever is plugged in here is not the board's.
    pub(crate) fn describe_unplugged(&self) -> Result<Description, Error> {
        if let Some(picture) = &self.simulated {
            return Ok(picture.clone());
        } else if !self.uri.is_camera() {
            // A simulation has its own stamps, and takes a file with a rate for a camera.
            let picture = Description { clock: None, ..self.describe()? };
            return Ok(if self.is_live(&picture) { picture.live() } else { picture });
        }
        let unknown = || Error::new("a simulation does not open cameras", "give this one's `format` and `size`");
        let (format, size) = self.declared.format.zip(self.declared.size).ok_or_else(unknown)?;
        // That of `pattern:`, which stands in for it.
        let color = Some(ColorMatrix::Bt601);
        Ok(Description { color, ..Description::new(self.declared.layout(format, size)?).live() })
    }
}

impl Pipeline {
    /// The graph, whose nodes have their tables' names. A source is opened only to learn what it gives.
    pub fn graph(&self) -> Result<Graph, Error> {
        let describe = |entry: &Entry<Source>| entry.value.describe().map_err(|error| entry.blame(error));
        self.graph_for(&self.sources.iter().map(describe).collect::<Result<Vec<_>, _>>()?, &self.stages, false)
    }

    /// The graph that a run with `options` would have, whose ends may share their memory with the GPU.
    #[doc(hidden)]
    pub fn graph_as_run(&self, options: &PlanOptions) -> Result<Graph, Error> {
        if !may_use_gpu(options) {
            return self.graph();
        }
        let describe = |entry: &Entry<Source>| entry.value.describe_for_gpu().map_err(|error| entry.blame(error));
        self.graph_for(&self.sources.iter().map(describe).collect::<Result<Vec<_>, _>>()?, &self.stages, true)
    }

    /// The graph of these stages, for sources that give these pictures. With only the first few, it lacks the later hops.
    pub(crate) fn graph_for(
        &self,
        pictures: &[Description],
        stages: &[Entry<Stage>],
        may_use_gpu: bool,
    ) -> Result<Graph, Error> {
        let mut graph = Graph::new();
        let mut live = Vec::new();
        for (entry, picture) in self.sources.iter().zip(pictures) {
            let source = &entry.value;
            let spec = source.spec(picture).map_err(|error| entry.blame(error))?;
            let node = graph.source(&entry.name, spec, picture.layout.clone()).map_err(blame(entry))?;
            graph.set_queue(node, queue(source.policy, source.depth, source.cannot_wait(picture)));
            match picture.holding {
                io::Holding::Own if source.has_own_memory() => graph.expect_own_memory(node),
                io::Holding::Device => graph.keep_on_engine(node),
                _ => {}
            }
            picture.route.iter().for_each(|route| graph.set_route(node, route.clone()));
            live.extend(source.cannot_wait(picture).then_some(node));
        }
        let hop = self.sources[..pictures.len()].last().map_or(0, |source| source.hop);
        for entry in stages.iter().filter(|stage| stage.hop <= hop) {
            let inputs = find_inputs(&graph, entry)?;
            let mut options = entry.value.options;
            options.when = entry.when.as_ref().map(|name| find_read(&graph, entry, "when", name)).transpose()?;
            let stage =
                graph.stage_with(&entry.name, &*entry.value.operation, &inputs, options).map_err(blame(entry))?;
            if entry.value.is_shared && graph.keeps_state(stage) {
                let message = format!("workers cannot share {:?}, which remembers earlier frames", entry.name);
                return Err(entry.blame(Error::new(message, "give it a `host` that has no `workers`").at_key("host")));
            } else if let Some(engine) = entry.value.engine {
                graph.place(stage, engine);
            }
        }
        let entries = || self.sinks.iter().filter(|sink| sink.hop <= hop);
        let sinks = entries().map(|entry| add_sink(&mut graph, entry, may_use_gpu)).collect::<Result<Vec<_>, _>>()?;
        self.set_stamping(&mut graph, pictures)?;
        let upstream: Vec<NodeId> = graph.sinks().flat_map(|sink| graph.sources_of(sink)).collect();
        for (entry, nodes) in entries().zip(sinks) {
            let Sink { uri, batch, policy, depth, .. } = &entry.value;
            let gate = entry.when.as_ref().and_then(|name| graph.find(name));
            for node in nodes {
                // An event is in one frame only, so the next frame is no stand-in for it.
                let holds_events = are_events(&graph, node);
                let needs_all = holds_events || entry.cuts_clips() || gate.is_some_and(|gate| are_events(&graph, gate));
                let is_shared =
                    |source: &NodeId| batch.is_some() || upstream.iter().filter(|&other| other == source).count() > 1;
                let stays_fresh = !needs_all
                    && graph.sources_of(node).iter().any(|source| live.contains(source) && is_shared(source));
                let usual_depth =
                    (stays_fresh && batch.is_some()).then_some(1).or(holds_events.then_some(EVENTS_DEPTH));
                graph.set_queue(node, queue(*policy, depth.or(usual_depth), stays_fresh));
                // Only the host can see a list's fault.
                let list = graph.spec(node).and_then(|spec| spec.content_as::<List>());
                if *uri == Uri::Null && list.is_none_or(|list| list.faults().is_empty()) {
                    graph.keep_on_engine(node);
                }
            }
        }
        Ok(graph)
    }

    fn set_stamping(&self, graph: &mut Graph, pictures: &[Description]) -> Result<(), Error> {
        let nodes: Vec<NodeId> = graph.sources().collect();
        for flow in pairing::flows(graph) {
            let mut stamping = Stamping::default();
            stamping.tolerance = self.tolerance(&flow, pictures)?;
            for &place in &flow {
                let skips = pictures[place].remote.as_ref().is_some_and(|remote| remote.skips);
                if skips && flow.len() > 1 && self.host.is_some() {
                    let message =
                        format!("{:?} runs on only some frames, and meets others here", self.sources[place].name);
                    let help = "keep a stage with `every` or `when` on the host where its results meet other frames";
                    return Err(self.sources[place].blame(Error::new(message, help)));
                }
                stamping.is_monotonic = self.sources[place].value.clock(&pictures[place]) == Some(Clock::Monotonic);
                stamping.may_skip = skips || pictures[place].list.is_some() && pictures[place].remote.is_none();
                graph.set_stamping(nodes[place], stamping);
            }
        }
        Ok(())
    }

    /// `options`, with the file's memory budget if that is the smaller.
    #[doc(hidden)]
    pub fn within_budget(&self, options: &PlanOptions) -> PlanOptions {
        let mut options = options.clone();
        options.memory_budget =
            self.budgets.iter().filter_map(|budget| budget.memory_bytes).chain(options.memory_budget).min();
        options
    }

    /// [`Plan::new`] for a graph of this pipeline, within its budget, and with errors that point into the file.
    pub fn plan(&self, graph: &Graph, options: &PlanOptions) -> Result<Plan, Error> {
        Plan::new(graph, &self.within_budget(options)).map_err(|cause| {
            let sources = self.sources.iter().map(|entry| (&entry.name, &entry.places));
            let stages = self.stages.iter().map(|entry| (&entry.name, &entry.places));
            let sinks = self.sinks.iter().map(|entry| (&entry.name, &entry.places));
            let culprit = sources
                .chain(stages)
                .chain(sinks)
                .find(|(name, _)| cause.node().is_some() && graph.find(name) == cause.node());
            let error = Error::from(cause.clone());
            match (culprit, cause) {
                (Some((_, places)), PlanError::Engine { .. }) => places.blame(error.at_key("engine")),
                (Some((_, places)), PlanError::QueueDepth { .. }) => places.blame(error.at_key("queue_depth")),
                (Some((_, places)), _) => places.blame(error),
                (None, _) => error,
            }
        })
    }
}
