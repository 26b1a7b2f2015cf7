//! The copies that bring a picture to where its reader can use it.

use super::Router;
use crate::EngineKind;
use crate::graph::NodeId;
use crate::memory::MemoryKind;
use crate::plan::{Buffer, GpuMemory, Lane};
use crate::routine::{DEVICE_ROW_ALIGNMENT, Routine};
use crate::surface::{Layout, Tiling};

/// The engine that copies within `memory`.
pub(super) fn copier_of(memory: MemoryKind) -> EngineKind {
    if memory == MemoryKind::Device { EngineKind::DEVICE } else { EngineKind::HOST }
}

impl Router<'_> {
    /// A buffer of `node`'s frames that `engine` can reach.
    pub(super) fn reachable(&mut self, node: NodeId, engine: EngineKind) -> usize {
        let home = self.homes[&node];
        let Buffer { memory, layout, .. } = &mut self.routes.buffers[home];
        let on_device = self.placement.needs(engine).device.is_some();
        let is_shared = self.placement.gpu_memory != GpuMemory::Separate;
        let is_foreign = self.graph.node(node).has_own_memory;
        let (lane, layout, target) = match (on_device, *memory) {
            (_, MemoryKind::Mapped) | (true, MemoryKind::Device) => return home,
            (false, MemoryKind::Host | MemoryKind::Pinned) => return home,
            (true, _) if is_foreign && is_shared => {
                (Lane::Ingest, layout.aligned(DEVICE_ROW_ALIGNMENT), MemoryKind::Mapped)
            }
            (true, _) if is_foreign => (Lane::Upload, layout.aligned(DEVICE_ROW_ALIGNMENT), MemoryKind::Device),
            _ if is_shared => {
                *memory = MemoryKind::Mapped;
                return home;
            }
            (false, _) => (Lane::Download, layout.clone(), MemoryKind::Pinned),
            (true, _) => {
                *memory = MemoryKind::Pinned;
                (Lane::Upload, layout.aligned(DEVICE_ROW_ALIGNMENT), MemoryKind::Device)
            }
        };
        self.copies.get(&node).copied().unwrap_or_else(|| {
            let copy = self.buffer(node, layout, target);
            self.step(lane, vec![home], copy);
            self.copies.insert(node, copy);
            copy
        })
    }

    /// A buffer of `node`'s frames that `engine` can reach, in a layout that its kernels can address.
    pub(super) fn addressable(&mut self, node: NodeId, engine: EngineKind) -> usize {
        let reached = self.reachable(node, engine);
        let Buffer { layout, memory, .. } = &self.routes.buffers[reached];
        if self.placement.target(engine).can_address(layout) {
            return reached;
        }
        let copier = copier_of(*memory);
        let packed = self.buffer(node, layout.resized(layout.size()), self.placement.needs(engine).memory());
        self.step(Lane::Compute(copier), vec![reached], packed);
        packed
    }

    /// A buffer of `node`'s frames in rows that a routine on `engine` can read.
    pub(super) fn plain(&mut self, node: NodeId, engine: EngineKind) -> usize {
        let reached = self.reachable(node, engine);
        let layout = &self.routes.buffers[reached].layout;
        if Routine::can_read(engine, layout) {
            return reached;
        }
        let rows = Layout::new(layout.format(), layout.size(), Tiling::PitchLinear).unwrap_or_else(|_| layout.clone());
        let copy = self.buffer(node, rows.aligned(DEVICE_ROW_ALIGNMENT), self.placement.needs(engine).memory());
        self.step(Lane::Compute(engine), vec![reached], copy);
        copy
    }

    /// A packed buffer of `node`'s frames that `reader` can reach, unless they `may_stay` where they are.
    pub(super) fn packed(&mut self, node: NodeId, reader: EngineKind, may_stay: bool) -> usize {
        let is_on_host = reader == EngineKind::HOST;
        let reached = if may_stay && is_on_host { self.homes[&node] } else { self.reachable(node, reader) };
        let Buffer { layout, memory, .. } = &self.routes.buffers[reached];
        let engine = if is_on_host { copier_of(*memory) } else { reader };
        let Some(packed) = Layout::packed(layout.format(), layout.size()).ok().filter(|packed| packed != layout) else {
            return reached;
        };
        let copy = self.buffer(node, packed, self.placement.needs(engine).memory());
        self.step(Lane::Compute(engine), vec![reached], copy);
        copy
    }
}
