//! The clock at which a Jetson's default governor holds its GPU.

use std::time::Duration;

use super::{Cost, Platform, Setup, SimError, simulate};
use crate::Plan;

/// The governor lowers the clock until the GPU is about this busy.
const TARGET_LOAD: f64 = 0.7;
/// Between one of the GPU's clocks and the next.
const STEP_MHZ: f64 = 102.0;
/// The least that is simulated to learn the load.
const LEAST_TRIAL: Duration = Duration::from_secs(2);
const TRIAL_FRAMES: f64 = 60.0;

impl Setup {
    fn at_gpu_clock(&self, mhz: f64) -> Self {
        let gpu_speed = self.platform.gpu_speed.map(|(multiprocessors, _)| (multiprocessors, mhz));
        let mut platform: Platform = self.platform.clone();
        platform.gpu_speed = gpu_speed;
        // A declared time is one at the full clock.
        let at_full = |cost: &Cost| cost.clone().taken_on(cost.reference.clone().unwrap_or(self.platform.clone()));
        Self { platform, costs: self.costs.iter().map(at_full).collect(), ..self.clone() }
    }

    /// The same, with the GPU at the lowest clock at which `plan` leaves it under the governor's target load.
    pub fn governed(&self, plan: &Plan) -> Result<Self, SimError> {
        self.check(plan)?;
        let Some((idle, (_, full))) = self.platform.gpu_idle_mhz.zip(self.platform.gpu_speed) else {
            return Ok(self.clone());
        };
        let slowest = self.cameras.values().map(|camera| camera.fps).fold(30.0, f64::min);
        let duration = self.duration.min(LEAST_TRIAL.max(Duration::from_secs_f64(TRIAL_FRAMES / slowest)));
        for mhz in (0..).map(|step| idle + f64::from(step) * STEP_MHZ).take_while(|&mhz| mhz < full) {
            let slowed = self.at_gpu_clock(mhz);
            let outcome = simulate(plan, &Self { duration, faults: Vec::new(), ..slowed.clone() }, None)?;
            let mut loads = outcome.profile.simulation.iter().flat_map(|simulated| &simulated.loads);
            if loads.all(|load| load.resource != "gpu" || load.share <= TARGET_LOAD) {
                return Ok(slowed);
            }
        }
        Ok(self.clone())
    }
}
