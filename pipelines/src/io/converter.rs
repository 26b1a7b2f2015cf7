//! Gives a file's pictures the `format` that their source states, by the `convert` stage itself, so that the two agree.

use planeflow::surface::{Format, Layout};
use planeflow::{CpuOptions, EngineKind, FrameSpec, Graph, NodeId, Plan, PlanOptions, Session, Stamp};

use super::{Declared, Description, FRAME_DEADLINE, planar};
use crate::Error;
use crate::ops::Convert;

struct Conversion {
    graph: Graph,
    source: NodeId,
    sink: NodeId,
    /// Started by the first picture, so that describing a source allocates nothing.
    session: Option<Session>,
}

impl Conversion {
    fn new(spec: FrameSpec, format: Format) -> Option<Self> {
        let mut graph = Graph::new();
        let layout = Layout::packed(spec.format, spec.size).ok()?;
        let source = graph.source("file", spec, layout).ok()?;
        let stage = graph.stage("convert", &Convert::new(format), &[source]).ok()?;
        let sink = graph.sink("source", stage).ok()?;
        Some(Self { graph, source, sink, session: None })
    }

    fn start(&self) -> Result<Session, Error> {
        let mut options = PlanOptions::default();
        options.engine = Some(EngineKind::Cpu);
        options.frames_in_flight = 1;
        let mut cpu = CpuOptions::default();
        cpu.threads = Some(1);
        let plan = Plan::new(&self.graph, &options)?;
        Session::start(&plan, &cpu).map_err(Error::from)
    }

    fn run(&mut self, packed: &[u8], converted: &mut Vec<u8>) -> Result<(), Error> {
        let session = match self.session.take() {
            Some(session) => session,
            None => self.start()?,
        };
        let session = self.session.insert(session);
        let surface = session.acquire(self.source, FRAME_DEADLINE)?;
        planar::unpack(packed, &surface)?;
        session.push(self.source, &surface, Stamp::default(), FRAME_DEADLINE)?;
        let frame = session.pull(self.sink, FRAME_DEADLINE)?;
        frame.map_or(Ok(()), |frame| planar::pack(frame.surface(), converted))
    }
}

pub(super) struct Converter {
    /// What the file holds, packed.
    pub(super) stored: Description,
    /// What the source gives.
    pub(super) picture: Description,
    conversion: Option<Conversion>,
    converted: Vec<u8>,
}

pub(super) fn unreadable_as(origin: &dyn std::fmt::Debug, stored: Format, format: Format) -> Error {
    let message = format!("{origin:?} holds {stored}, which cannot be read as {format}");
    Error::new(message, "remove `format`; a `convert` stage changes a picture's format").at_key("format")
}

impl Converter {
    pub(super) fn new(stored: Description, declared: &Declared, origin: &dyn std::fmt::Debug) -> Result<Self, Error> {
        let own = stored.layout.format();
        let size = declared.check_size(stored.layout.size(), origin)?;
        let format = declared.format.unwrap_or(own);
        let mut picture = Description { layout: declared.layout(format, size)?, ..stored.clone() };
        let mut conversion = None;
        if format != own {
            let found = Conversion::new(declared.spec(&stored), format);
            let Conversion { graph, sink, .. } =
                conversion.insert(found.ok_or_else(|| unreadable_as(origin, own, format))?);
            if let Some(spec) = graph.spec(*sink) {
                picture.color = (!spec.is_color_open).then_some(spec.color);
                picture.tags = spec.tags;
            }
        }
        Ok(Self { stored, picture, conversion, converted: Vec::new() })
    }

    /// Takes the stored picture's packed planes, and gives those of the source's.
    pub(super) fn convert<'a>(&'a mut self, packed: &'a [u8]) -> Result<&'a [u8], Error> {
        let Some(conversion) = &mut self.conversion else { return Ok(packed) };
        conversion.run(packed, &mut self.converted)?;
        Ok(&self.converted)
    }

    /// Makes `slot` a converter of `stored`, unless it is one.
    pub(super) fn update<'a>(
        slot: &'a mut Option<Self>,
        stored: Description,
        declared: &Declared,
        origin: &dyn std::fmt::Debug,
    ) -> Result<&'a mut Self, Error> {
        let converter = match slot.take().filter(|converter| converter.stored == stored) {
            Some(converter) => converter,
            None => Self::new(stored, declared, origin)?,
        };
        Ok(slot.insert(converter))
    }
}
