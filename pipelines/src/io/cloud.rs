//! Point clouds as PLY, PCD and ROS store them.

use std::path::Path;

use planeflow::{FrameSpec, Meaning};

use super::extension;

pub(super) fn is_cloud(path: &Path) -> bool {
    ["ply", "pcd"].contains(&&*extension(path))
}

pub(super) fn holds_points(spec: &FrameSpec) -> bool {
    let is_points = matches!(spec.format.to_string().as_str(), "tensor-hw3-f32" | "tensor-hw4-f32");
    is_points && matches!(spec.tags.meaning, Some(Meaning::Points | Meaning::Voxels))
}

/// Turns each colour of `points` into PCL's bits, and returns how many points are left.
pub(super) fn as_records(spec: &FrameSpec, points: &mut Vec<u8>, drops_unknown: bool) -> usize {
    let bytes = 4 * spec.format.components().count();
    let number = |point: &[u8], index: usize| bytemuck::pod_read_unaligned::<f32>(&point[4 * index..][..4]);
    let mut end = 0;
    for start in (0..points.len()).step_by(bytes) {
        if drops_unknown && number(&points[start..], 2).is_nan() {
            continue;
        } else if end != start {
            points.copy_within(start..start + bytes, end);
        }
        if bytes > 12 {
            let color = number(&points[end..], 3) as u32;
            points[end + 12..end + 16].copy_from_slice(&color.to_le_bytes());
        }
        end += bytes;
    }
    points.truncate(end);
    end / bytes
}

/// A binary file of the known `points`.
pub(super) fn encode(path: &Path, spec: &FrameSpec, points: &mut Vec<u8>) -> Vec<u8> {
    let count = as_records(spec, points, true);
    let numbers = spec.format.components().count();
    let header = if extension(path) == "pcd" {
        let fields = ["x", "y", "z", "rgb"][..numbers].join(" ");
        let [sizes, types, counts] = [" 4", " F", " 1"].map(|each| each.repeat(numbers));
        format!(
            "VERSION 0.7\nFIELDS {fields}\nSIZE{sizes}\nTYPE{types}\nCOUNT{counts}\nWIDTH {count}\nHEIGHT 1\n\
             VIEWPOINT 0 0 0 1 0 0 0\nPOINTS {count}\nDATA binary\n"
        )
    } else {
        let mut properties = "property float x\nproperty float y\nproperty float z\n".to_owned();
        if numbers > 3 {
            properties += "property uchar red\nproperty uchar green\nproperty uchar blue\n";
            let reordered =
                |point: &[u8]| std::array::from_fn::<_, 15, _>(|at| point[if at < 12 { at } else { 26 - at }]);
            *points = points.chunks_exact(16).flat_map(reordered).collect();
        }
        format!("ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{properties}end_header\n")
    };
    [header.as_bytes(), points].concat()
}
