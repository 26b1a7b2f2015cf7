//! The memory that row code is given. It holds none of its own, so it can run in whatever memory an engine has.

use std::any::Any;
use std::cell::Cell;
use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use crate::primitive::MAX_MEANS;
use crate::surface::rows::Rows;
use crate::surface::{MAX_PLANES, Plane, Surface};

/// Planes, and the address that their offsets count from.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Operand<'a> {
    pub(in crate::engine) start: NonNull<u8>,
    pub(in crate::engine) planes: &'a [Plane],
}

impl<'a> Operand<'a> {
    pub(in crate::engine) fn of(surface: &'a Surface) -> Self {
        let start = surface.host_address().expect("streams refuse memory that their engine cannot reach");
        Self { start, planes: surface.layout().planes() }
    }

    /// # Safety
    ///
    /// The plane's memory is valid, and nothing writes it meanwhile.
    pub(in crate::engine) unsafe fn rows(&self, plane: usize) -> Rows<'a> {
        let plane = self.planes[plane];
        // SAFETY: as the caller promises.
        let memory =
            unsafe { NonNull::slice_from_raw_parts(self.start.add(plane.offset), plane.span().len()).as_ref() };
        Rows::new(memory, Plane { offset: 0, ..plane })
    }
}

pub(in crate::engine) struct Operands<'a> {
    pub(in crate::engine) inputs: &'a [Operand<'a>],
    pub(in crate::engine) output: Operand<'a>,
    /// Whether the output is best written past the caches.
    pub(in crate::engine) streams: bool,
    /// The bytes of the [`Blob`]s that the code was built with.
    pub(in crate::engine) lookups: &'a [u8],
    pub(in crate::engine) maps: &'a [u8],
    /// What this thread has added up, for each of the program's means.
    pub(in crate::engine) sums: [[Cell<u64>; MAX_PLANES]; MAX_MEANS],
}

/// Where an array lies in a [`Blob`].
#[derive(Clone)]
pub(super) struct Span<T>(Range<usize>, PhantomData<T>);

/// Empty, whether or not an item has a default.
impl<T> Default for Span<T> {
    fn default() -> Self {
        Self(0..0, PhantomData)
    }
}

impl<T: Pod> Span<T> {
    #[inline(always)]
    pub(super) fn of<'a>(&self, blob: &'a [u8]) -> &'a [T] {
        cast_slice(&blob[self.0.clone()])
    }
}

/// Read-only arrays in one block: lookups, which are the same for every tile, or maps, which are not.
#[derive(Default)]
pub(in crate::engine) struct Blob {
    words: Vec<u64>,
    shared: Vec<(Arc<dyn Any + Send + Sync>, Span<u8>)>,
}

impl Blob {
    pub(super) fn add<T: Pod>(&mut self, items: &[T]) -> Span<T> {
        let start = self.words.len() * size_of::<u64>();
        let range = start..start + size_of_val(items);
        self.words.resize(range.end.div_ceil(size_of::<u64>()), 0);
        cast_slice_mut(&mut self.words)[range.clone()].copy_from_slice(cast_slice::<T, u8>(items));
        Span(range, PhantomData)
    }

    /// The bytes that stand for `owner`, which are added only once.
    pub(super) fn shared<T: Any + Send + Sync>(&mut self, owner: &Arc<T>, bytes: impl FnOnce() -> Vec<u8>) -> Span<u8> {
        let is_owner = |known: &Arc<dyn Any + Send + Sync>| std::ptr::addr_eq(Arc::as_ptr(known), Arc::as_ptr(owner));
        let known = self.shared.iter().find(|(known, _)| is_owner(known)).map(|(_, span)| span.clone());
        known.unwrap_or_else(|| {
            let span = self.add(&bytes());
            self.shared.push((owner.clone(), span.clone()));
            span
        })
    }

    pub(in crate::engine) fn bytes(&self) -> &[u8] {
        cast_slice(&self.words)
    }
}
