//! Where an object is thought to be: a Kalman filter of its centre, its velocity and its size.
//!
//! Lengths are in units of the object's own size, the root of its area, so that near and far objects are treated alike.
//! The two axes have the same noise, and so share their variances.

use bytemuck::{Pod, Zeroable};

/// The standard deviations of a sighting's centre and size, and of a new object's velocity.
const CENTER_NOISE: f32 = 0.09;
const SIZE_NOISE: f32 = 0.18;
const FIRST_SPEED: f32 = 4.0;
/// Those of the changes in a second: of the velocity, of the velocity for each unit of speed, of the centre beyond that,
/// and of the size.
const TURNING: f32 = 0.5;
const TURNING_WITH_SPEED: f32 = 0.2;
const SHAKING: f32 = 0.05;
const GROWING: f32 = 0.14;
/// A scene's noise is the mean of about this many sightings, within these bounds.
const NOISE_SIGHTINGS: f32 = 100.0;
const NOISE_BOUNDS: [f32; 2] = [0.1, 4.0];

/// A box as a detector gave it.
#[derive(Clone, Copy)]
pub(super) struct Sighting {
    pub(super) center: [f32; 2],
    size: [f32; 2],
}

impl Sighting {
    pub(super) fn new([left, top, right, bottom]: [f32; 4]) -> Self {
        Self { center: [left.midpoint(right), top.midpoint(bottom)], size: [right - left, bottom - top] }
    }
}

/// The variances of a sighting's x, y, width and height in one scene, over those of a usual scene. With a camera at eye
/// level, for one, heights tell people apart and widths do not.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Noise([f32; 4]);

impl Noise {
    pub(super) const USUAL: Self = Self([1.0; 4]);

    /// Takes the `misses` of a sighting into its running means.
    pub(super) fn learn(&mut self, misses: [f32; 4]) {
        for (scale, miss) in self.0.iter_mut().zip(misses) {
            *scale =
                (*scale + (miss.min(9.0 * *scale) - *scale) / NOISE_SIGHTINGS).clamp(NOISE_BOUNDS[0], NOISE_BOUNDS[1]);
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Estimate {
    pub(super) center: [f32; 2],
    /// In pixels a second.
    pub(super) velocity: [f32; 2],
    size: [f32; 2],
    center_variance: f32,
    covariance: f32,
    velocity_variance: f32,
    size_variance: f32,
}

fn squared(length: f32) -> f32 {
    length * length
}

fn squared_distance(a: [f32; 2], b: [f32; 2]) -> f32 {
    squared(a[0] - b[0]) + squared(a[1] - b[1])
}

impl Estimate {
    pub(super) fn new(Sighting { center, size }: Sighting) -> Self {
        Self {
            center,
            velocity: [0.0; 2],
            size,
            center_variance: squared(CENTER_NOISE),
            covariance: 0.0,
            velocity_variance: squared(FIRST_SPEED),
            size_variance: squared(SIZE_NOISE),
        }
    }

    fn area(&self) -> f32 {
        self.size[0] * self.size[1]
    }

    pub(super) fn edges(&self) -> [f32; 4] {
        let [x, y] = self.center;
        let [across, down] = self.size.map(|side| side / 2.0);
        [x - across, y - down, x + across, y + down]
    }

    /// The share of it that lies within those edges.
    pub(super) fn share_in(&self, edges: [f32; 4]) -> f32 {
        let own = self.edges();
        let shared = |axis: usize| (own[axis + 2].min(edges[axis + 2]) - own[axis].max(edges[axis])).max(0.0);
        shared(0) * shared(1) / self.area()
    }

    /// Moves it on by `time` seconds.
    pub(super) fn predict(&mut self, time: f32) {
        let squared_speed = squared_distance(self.velocity, [0.0; 2]) / self.area();
        let turning = squared(TURNING) + squared(TURNING_WITH_SPEED) * squared_speed;
        let drift = 2.0 * self.covariance + time * (self.velocity_variance + time * turning / 3.0);
        self.center = [0, 1].map(|axis| self.center[axis] + self.velocity[axis] * time);
        self.center_variance += time * (drift + squared(SHAKING));
        self.covariance += time * (self.velocity_variance + time * turning / 2.0);
        self.velocity_variance += time * turning;
        self.size_variance += time * squared(GROWING);
    }

    /// The variances of a sighting's centre and size about its own.
    fn spreads(&self) -> [f32; 2] {
        [self.center_variance + squared(CENTER_NOISE), self.size_variance + squared(SIZE_NOISE)]
    }

    /// How far off a sighting's x, y, width and height are, in the variances of a usual scene.
    pub(super) fn misses(&self, Sighting { center, size }: Sighting) -> [f32; 4] {
        let [of_center, of_size] = self.spreads().map(|spread| spread * self.area());
        let [x, y] = [0, 1].map(|axis| squared(center[axis] - self.center[axis]) / of_center);
        let [width, height] = [0, 1].map(|axis| squared(size[axis] - self.size[axis]) / of_size);
        [x, y, width, height]
    }

    /// The product of the standard deviations of those four.
    fn volume(&self, Noise(scales): Noise) -> f32 {
        self.spreads().iter().product::<f32>() * scales.iter().product::<f32>().sqrt()
    }

    /// The square of the distance beyond which no sighting can cost less than `limit`.
    pub(super) fn squared_reach(&self, limit: f32, noise: Noise) -> f32 {
        let variance = self.spreads()[0] * self.area() * noise.0[0].max(noise.0[1]);
        4.0 * (libm::cbrtf(libm::expf(limit) / self.volume(noise)) - 1.0) * variance
    }

    /// The negative logarithm of the chance of `seen`. Detectors err widely now and then, so this takes Student's
    /// distribution with four degrees of freedom for the centre and for the size.
    pub(super) fn cost(&self, seen: Sighting, noise: Noise) -> f32 {
        let misses = self.misses(seen);
        let tail = |first: usize| 1.0 + (misses[first] / noise.0[first] + misses[first + 1] / noise.0[first + 1]) / 4.0;
        let tails = tail(0) * tail(2);
        libm::logf(tails * tails * tails * self.volume(noise))
    }

    /// `doubt` is how many times the usual variance is added to that of the sighting.
    pub(super) fn update(&mut self, seen: Sighting, doubt: f32) {
        let [x, y, width, height] = self.misses(seen);
        // A centre that is far off with the size right shows a turn, which the velocity is to follow at once.
        let surprise = ((x + y) / (1.5 + width + height) / (2.0 + doubt)).clamp(1.0, 16.0);
        self.center_variance *= surprise;
        self.covariance *= surprise;
        self.velocity_variance *= surprise;
        let [of_center, of_size] = self.spreads();
        let of_center = of_center + doubt * squared(CENTER_NOISE);
        let of_size = of_size + doubt * squared(SIZE_NOISE);
        let center_gain = self.center_variance / of_center;
        let velocity_gain = self.covariance / of_center;
        let size_gain = self.size_variance / of_size;
        for axis in 0..2 {
            let miss = seen.center[axis] - self.center[axis];
            self.center[axis] += center_gain * miss;
            self.velocity[axis] += velocity_gain * miss;
            self.size[axis] += size_gain * (seen.size[axis] - self.size[axis]);
        }
        self.velocity_variance = (self.velocity_variance - velocity_gain * self.covariance).max(0.0);
        self.covariance *= 1.0 - center_gain;
        self.center_variance *= 1.0 - center_gain;
        self.size_variance *= 1.0 - size_gain;
    }
}
