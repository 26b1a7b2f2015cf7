//! `convert` between every two formats, against formulas written apart from it.

use half::f16;
use planeflow::surface::{Element, Format};
use planeflow_tests::{Target, chain, packed, surface_of};

/// A 2x2 picture of one colour, whose components are in the order R, G, B, A or Y, U, V.
fn samples(format: Format, color: &[f64]) -> Vec<f64> {
    let order: &[usize] = match format {
        Format::Nv12 | Format::I420 => return [0, 0, 0, 0, 1, 2].map(|index| color[index]).into(),
        Format::Nv21 => return [0, 0, 0, 0, 2, 1].map(|index| color[index]).into(),
        Format::Yuyv => return [0, 1, 0, 2].map(|index| color[index]).repeat(2),
        Format::Uyvy => return [1, 0, 2, 0].map(|index| color[index]).repeat(2),
        Format::Bgr8 | Format::Bgra8 => &[2, 1, 0, 3],
        _ => &[0, 1, 2, 3],
    };
    order[..color.len()].iter().map(|&index| color[index]).collect::<Vec<_>>().repeat(4)
}

fn encode(element: Element, value: f64) -> Vec<u8> {
    match element {
        Element::F16 => f16::from_f64(value).to_le_bytes().into(),
        Element::F32 => (value as f32).to_le_bytes().into(),
        _ => (value as i32).to_le_bytes()[..element.bytes()].into(),
    }
}

fn decode(element: Element, bytes: &[u8]) -> f64 {
    match (element, bytes) {
        (Element::U8, &[byte]) => byte.into(),
        (Element::U16, &[low, high]) => u16::from_le_bytes([low, high]).into(),
        (Element::I16, &[low, high]) => i16::from_le_bytes([low, high]).into(),
        (Element::F16, &[low, high]) => f16::from_le_bytes([low, high]).into(),
        _ => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
    }
}

/// What a colour of `from` should become, with YUV in limited-range BT.601.
fn converted(from: Format, color: &[f64], to: Format) -> Vec<f64> {
    let [r, g, b] = match *color {
        _ if from.is_yuv() && to.is_yuv() => return color.into(),
        [y, u, v] if from.is_yuv() => {
            let (y, u, v) = (1.164384 * (y - 16.0), u - 128.0, v - 128.0);
            [y + 1.596027 * v, y - 0.391762 * u - 0.812968 * v, y + 2.017232 * u]
        }
        [r, g, b, ..] => [r, g, b],
        _ => [color[0]; 3],
    };
    let (low, high) = to.element().range().map_or((f64::MIN, f64::MAX), |(low, high)| (low.into(), high.into()));
    let gain = match (from.element(), to.element()) {
        (Element::U8, Element::U16) => 257.0,
        (Element::U16, Element::U8) => 1.0 / 257.0,
        _ => 1.0,
    };
    let [r, g, b] = [r, g, b].map(|value| value * gain);
    let luma = 0.299 * r + 0.587 * g + 0.114 * b;
    let result = match to.components().count() {
        _ if to.is_yuv() => vec![16.0 + 0.858824 * luma, 128.0 + 0.495729 * (b - luma), 128.0 + 0.626556 * (r - luma)],
        1 => vec![luma],
        count => [r, g, b, color.get(3).map_or(high, |alpha| alpha * gain)][..count].into(),
    };
    result.into_iter().map(|value| value.clamp(low, high)).collect()
}

#[test]
fn every_pair_is_within_one_level_of_the_formula() {
    let formats = || Format::all().filter(|format| !matches!(format, Format::Bayer(_)));
    for (from, to) in formats().flat_map(|from| formats().map(move |to| (from, to))) {
        let (source, stage) = (format!("format = '{from}', size = [2, 2]"), format!("op = 'convert', format = '{to}'"));
        let scale = if from.element() == Element::U16 { 201.0 } else { 1.0 };
        let color = &[120.0, 90.0, 170.0, 33.0].map(|value| value * scale)[..from.components().count()];
        let input: Vec<u8> = samples(from, color).into_iter().flat_map(|value| encode(from.element(), value)).collect();
        let output = Target::cpu().run(&chain(&source, &[&stage]), &surface_of(packed(from, 2, 2), &input));

        let found: Vec<f64> = output.chunks(to.element().bytes()).map(|bytes| decode(to.element(), bytes)).collect();
        let expected = samples(to, &converted(from, color, to));
        let level = match (from.element(), to.element()) {
            (Element::U8, Element::U16) => 257.0,
            (Element::U16, Element::F16) => 16.0,
            _ => 1.0,
        };
        let is_near = |(found, expected): (&f64, &f64)| (found - expected).abs() <= level;
        assert_eq!(found.len(), expected.len(), "{from} to {to}");
        assert!(found.iter().zip(&expected).all(is_near), "{from} to {to}: {found:?} for {expected:?}");
    }
}

#[test]
fn chroma_is_repeated_when_it_grows_and_averaged_when_it_shrinks() {
    let convert = |from: Format, to: Format, samples: &[u8]| {
        let graph = chain(&format!("format = '{from}', size = [2, 3]"), &[&format!("op = 'convert', format = '{to}'")]);
        Target::cpu().run(&graph, &surface_of(packed(from, 2, 3), samples))
    };
    let nv12 = [1, 2, 3, 4, 5, 6, 20, 60, 90, 99];
    assert_eq!(convert(Format::Yuyv, Format::Nv12, &[1, 10, 2, 50, 3, 30, 4, 70, 5, 90, 6, 99]), nv12);
    assert_eq!(convert(Format::Nv12, Format::Yuyv, &nv12), [1, 20, 2, 60, 3, 20, 4, 60, 5, 90, 6, 99]);
}
