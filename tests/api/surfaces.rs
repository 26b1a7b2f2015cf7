//! Views, wrapped memory, and the host's access.

use std::sync::Arc;

use planeflow::surface::{AccessError, Format, Layout, Surface, Tiling};
use planeflow::{Rect, Size};
use planeflow_tests::{TIMEOUT, packed, samples_of, surface_of};

use crate::support::{assert_refused, ramp};

#[test]
fn wrapping_copies_nothing() {
    let memory = ramp(12);
    let start = memory.as_ptr();
    let surface = Surface::wrap(memory, packed(Format::Gray8, 4, 3)).unwrap();
    assert_eq!(surface.read(TIMEOUT).unwrap().as_ptr(), start);
    assert_refused(Surface::wrap(ramp(11), packed(Format::Gray8, 4, 3)), &["needs 12 bytes", "holds 11"]);
}

#[test]
fn a_view_keeps_read_only_memory_alive_and_unchanged() {
    let memory: Arc<[u8]> = ramp(12).into();
    let whole = Surface::wrap_read_only(memory.clone(), packed(Format::Gray8, 4, 3)).unwrap();
    let view = whole.view(Rect::new(1, 1, Size::new(2, 2))).unwrap();
    drop(whole);
    assert_eq!((samples_of(&view), Arc::strong_count(&memory)), (vec![5, 6, 9, 10], 2));
    assert_eq!(view.write(TIMEOUT).err(), Some(AccessError::ReadOnly));
    drop(view);
    assert_eq!(Arc::strong_count(&memory), 1);
}

#[test]
fn writing_a_view_changes_only_its_region_in_either_tiling() {
    for tiling in [Tiling::PitchLinear, Tiling::BlockLinear { gobs: 2 }] {
        let mut expected = ramp(100 * 30);
        let whole = surface_of(Layout::new(Format::Nv12, Size::new(100, 20), tiling).unwrap(), &expected);
        let view = whole.view(Rect::new(62, 14, Size::new(4, 4))).unwrap();
        view.write(TIMEOUT).unwrap().copy_to_plane(1, &[255; 8]).unwrap();
        [27, 28].into_iter().for_each(|row| expected[row * 100 + 62..][..4].fill(255));
        assert_eq!(samples_of(&whole), expected, "{tiling}");

        let mut chroma = vec![0; 1000];
        whole.read(TIMEOUT).unwrap().copy_from_plane(1, &mut chroma).unwrap();
        assert_eq!(chroma, expected[2000..], "{tiling}");
    }
}

#[test]
fn wrong_accesses_are_refused() {
    let surface = Surface::new(packed(Format::Gray8, 4, 3)).unwrap();
    let guard = surface.read(TIMEOUT).unwrap();
    assert_eq!(surface.clone().write(TIMEOUT).err(), Some(AccessError::Guarded));
    assert_eq!(guard.copy_from_plane(1, &mut []), Err(AccessError::NoSuchPlane { plane: 1, planes: 1 }));
    assert_eq!(guard.copy_from_plane(0, &mut [0; 5]), Err(AccessError::Length { needed: 12, bytes: 5 }));
}
