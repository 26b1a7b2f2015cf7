//! The sensors that the kernel shows as files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use planeflow::profile::Quantity;

use super::sample::{Core, GPU, MEMORY, RAM, Sample};
use crate::files::{entries, number, text};

const GPU_NODES: [&str; 5] = ["gv11b", "gp10b", "ga10b", "gb10b", "gpu"];
/// Parts of the names of the cooling devices that slow a clock, as a fan does not.
const THROTTLES: [&str; 4] = ["cpufreq", "devfreq", "throttle", "balanced"];
/// Only root can read these.
const DEBUG_CLOCKS: [(&str, &str); 2] =
    [(MEMORY, "sys/kernel/debug/bpmp/debug/clk/emc/rate"), ("PVA", "sys/kernel/debug/clk/pva0_vps/clk_rate")];

enum Files {
    /// The product of their numbers, divided by this.
    Scaled(Vec<PathBuf>, f64),
    /// Whether its number is above zero.
    State(PathBuf),
    /// Whether its number has risen from the last.
    Counter(PathBuf, Option<f64>),
}

struct Probe {
    quantity: Quantity,
    name: String,
    files: Files,
}

impl Probe {
    fn scaled(quantity: Quantity, name: &str, files: impl Into<Vec<PathBuf>>, divisor: f64) -> Self {
        Self { quantity, name: name.into(), files: Files::Scaled(files.into(), divisor) }
    }

    fn read(&mut self) -> Option<f64> {
        match &mut self.files {
            Files::Scaled(files, divisor) => Some(files.iter().map(number).product::<Option<f64>>()? / *divisor),
            Files::State(file) => Some(f64::from(number(file)? > 0.0)),
            Files::Counter(file, last) => {
                let now = number(file)?;
                Some(f64::from(now > last.replace(now)?))
            }
        }
    }
}

fn gpu_device(root: &Path) -> Option<PathBuf> {
    let is_gpu = |device: &PathBuf| {
        let node = text(device.join("device/of_node/name")).unwrap_or_default();
        GPU_NODES.iter().any(|name| node.contains(name))
    };
    // Thor's GPU has several devices, and this is the one of its multiprocessors.
    let devices = root.join("sys/class/devfreq");
    entries(&devices, "gpu-gpc").into_iter().next().or_else(|| entries(&devices, "").into_iter().find(is_gpu))
}

/// What keeps the board under `root` from its best speed or from being read, each with its cure.
#[doc(hidden)]
pub fn advice(root: &Path) -> Vec<String> {
    let range =
        gpu_device(root).and_then(|device| number(device.join("min_freq")).zip(number(device.join("max_freq"))));
    let unlocked = range.filter(|(least, most)| least < most).map(|(least, most)| {
        format!(
            "the clocks are not locked: the GPU's may fall from {:.0} to {:.0} MHz between frames, which can more than \
             double a stage's time; run `sudo jetson_clocks`",
            most / 1e6,
            least / 1e6
        )
    });
    let mut monitors = entries(root.join("sys/bus/i2c/devices"), "")
        .into_iter()
        .flat_map(|device| entries(device.join("hwmon"), "hwmon"));
    let is_closed =
        monitors.any(|monitor| monitor.join("curr1_input").exists() && number(monitor.join("curr1_input")).is_none());
    let closed = is_closed.then(|| {
        "the power rails cannot be read, so there is no energy; on JetPack 5 that takes root, or `--tegrastats`".into()
    });
    unlocked.into_iter().chain(closed).collect()
}

fn gpu(root: &Path) -> Vec<Probe> {
    let probes = gpu_device(root).map(|device| {
        [
            Probe::scaled(Quantity::Load, GPU, [device.join("device/load")], 10.0),
            Probe::scaled(Quantity::Clock, GPU, [device.join("cur_freq")], 1e6),
        ]
    });
    probes.into_iter().flatten().collect()
}

fn temperature(zone: PathBuf) -> Option<Probe> {
    let kind = text(zone.join("type"))?;
    // As tegrastats names them.
    let name = kind.trim_end_matches("-thermal").trim_end_matches("-therm");
    Some(Probe::scaled(Quantity::Temperature, name, [zone.join("temp")], 1e3))
}

fn cooling(device: PathBuf) -> Option<Probe> {
    let name = text(device.join("type")).filter(|kind| THROTTLES.iter().any(|part| kind.contains(part)))?;
    Some(Probe { quantity: Quantity::Throttle, name, files: Files::State(device.join("cur_state")) })
}

fn over_current(monitor: PathBuf) -> impl Iterator<Item = Probe> {
    (1..=3).filter_map(move |alarm| {
        let file = monitor.join(format!("oc{alarm}_event_cnt"));
        let files = Files::Counter(file.clone(), Some(number(file)?));
        Some(Probe { quantity: Quantity::Throttle, name: format!("over-current alarm {alarm}"), files })
    })
}

fn hwmon_rails(monitor: PathBuf) -> Vec<Probe> {
    let channel = |channel: u32| {
        let files = ["in", "curr"].map(|kind| monitor.join(format!("{kind}{channel}_input")));
        Some(Probe::scaled(Quantity::Rail, &text(monitor.join(format!("in{channel}_label")))?, files, 1e6))
    };
    match text(monitor.join("name")).as_deref() {
        // Channels past the third are shunt voltages and their sum.
        Some("ina3221") => (1..=3).filter_map(channel).collect(),
        // On Thor's carrier.
        Some("ina238") => {
            let name = text(monitor.join("label")).unwrap_or("VIN".into());
            vec![Probe::scaled(Quantity::Rail, &name, [monitor.join("power1_input")], 1e6)]
        }
        _ => Vec::new(),
    }
}

/// Before L4T 34.
fn iio_rails(monitor: PathBuf) -> impl Iterator<Item = Probe> {
    (0..3).filter_map(move |channel| {
        let name = text(monitor.join(format!("rail_name_{channel}")))?;
        Some(Probe::scaled(Quantity::Rail, &name, [monitor.join(format!("in_power{channel}_input"))], 1e3))
    })
}

/// A core's time since boot.
#[derive(Clone, Copy)]
struct Ticks {
    idle: f64,
    all: f64,
}

/// From a line such as `cpu3 USER NICE SYSTEM IDLE IOWAIT IRQ SOFTIRQ STEAL`. A core that is offline has none.
fn core_ticks(line: &str) -> Option<(u32, Ticks)> {
    let mut words = line.split_whitespace();
    let core = words.next()?.strip_prefix("cpu")?.parse().ok()?;
    let ticks: Vec<f64> = words.take(8).map(|word| word.parse().ok()).collect::<Option<_>>()?;
    Some((core, Ticks { idle: ticks.get(3..5)?.iter().sum(), all: ticks.iter().sum() }))
}

/// A board's sensors, found once and read any number of times.
pub struct Sysfs {
    root: PathBuf,
    probes: Vec<Probe>,
    ticks: HashMap<u32, Ticks>,
}

impl Sysfs {
    /// Finds the sensors under `root`.
    pub fn open(root: &Path) -> Self {
        let (thermal, mut probes) = (root.join("sys/devices/virtual/thermal"), gpu(root));
        probes.extend(DEBUG_CLOCKS.map(|(name, file)| Probe::scaled(Quantity::Clock, name, [root.join(file)], 1e6)));
        probes.extend(entries(&thermal, "thermal_zone").into_iter().filter_map(temperature));
        probes.extend(entries(&thermal, "cooling_device").into_iter().filter_map(cooling));
        probes.extend(entries(root.join("sys/class/hwmon"), "hwmon").into_iter().flat_map(over_current));
        for device in entries(root.join("sys/bus/i2c/devices"), "") {
            probes.extend(entries(device.join("hwmon"), "hwmon").into_iter().flat_map(hwmon_rails));
            probes.extend(entries(&device, "iio").into_iter().flat_map(iio_rails));
        }
        let mut sysfs = Self { root: root.into(), probes, ticks: HashMap::new() };
        sysfs.cores();
        sysfs
    }

    /// Reads them. The CPU's load and the over-current alarms cover the time since the last call, or since `open`.
    pub fn sample(&mut self) -> Sample {
        let mut sample = Sample::default();
        for probe in &mut self.probes {
            let value = probe.read();
            sample.set(probe.quantity, &probe.name, value);
        }
        sample.set_cores(&self.cores());
        sample.set(Quantity::Memory, RAM, self.used_mebibytes());
        sample
    }

    fn cores(&mut self) -> Vec<Core> {
        let core = |(core, now): (u32, Ticks)| {
            let before = self.ticks.insert(core, now).filter(|before| now.all > before.all);
            let idle = before.map(|before| (now.idle - before.idle) / (now.all - before.all));
            let khz = number(self.root.join(format!("sys/devices/system/cpu/cpu{core}/cpufreq/scaling_cur_freq")));
            Core { load: idle.map(|idle| 100.0 * (1.0 - idle).clamp(0.0, 1.0)), mhz: khz.map(|khz| khz / 1e3) }
        };
        text(self.root.join("proc/stat")).unwrap_or_default().lines().filter_map(core_ticks).map(core).collect()
    }

    fn used_mebibytes(&self) -> Option<f64> {
        let info = text(self.root.join("proc/meminfo"))?;
        let kibibytes = |key: &str| info.split_whitespace().skip_while(|&word| word != key).nth(1)?.parse::<f64>().ok();
        Some((kibibytes("MemTotal:")? - kibibytes("MemAvailable:")?) / 1024.0)
    }
}
