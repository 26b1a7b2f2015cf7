//! A power mode: the figures in which it differs from its board's profile.

use serde::Deserialize;

use super::file::{self, Keys};

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Gpu {
    multiprocessors: Option<u32>,
    mhz: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Cpu {
    cores: Option<u32>,
    mhz: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Pva {
    count: Option<usize>,
    vpu_mhz: Option<f64>,
    axi_mhz: Option<f64>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PowerMode {
    pub(crate) name: String,
    memory_gb_s: Option<f64>,
    gpu: Gpu,
    cpu: Cpu,
    pva: Pva,
    unconfirmed: Vec<String>,
}

/// nvpmodel has `MODE_15W` on some modules and `15W` on others.
fn without_prefix(name: &str) -> &str {
    name.split_at_checked("MODE_".len())
        .filter(|(start, _)| start.eq_ignore_ascii_case("MODE_"))
        .map_or(name, |(_, rest)| rest)
}

impl PowerMode {
    pub(crate) fn is_called(&self, name: &str) -> bool {
        without_prefix(&self.name).eq_ignore_ascii_case(without_prefix(name))
    }

    pub(crate) fn is_only_a_name(&self) -> bool {
        *self == Self { name: self.name.clone(), ..Self::default() }
    }

    /// `profile` with this mode's figures.
    pub(crate) fn applied_to(&self, profile: &Keys) -> Result<Keys, String> {
        let mut keys = profile.clone();
        keys.memory_gb_s = self.memory_gb_s.or(keys.memory_gb_s);
        keys.gpu.multiprocessors = self.gpu.multiprocessors.unwrap_or(keys.gpu.multiprocessors);
        keys.gpu.mhz = self.gpu.mhz.or(keys.gpu.mhz);
        keys.cpu = match profile.cpu {
            Some(cpu) => Some(file::Cpu { cores: self.cpu.cores.unwrap_or(cpu.cores), mhz: self.cpu.mhz.or(cpu.mhz) }),
            None if self.cpu == Cpu::default() => None,
            None => return Err("it changes `cpu`, which the board lacks; describe the board's CPU too".into()),
        };
        keys.pva = match profile.pva {
            _ if self.pva.count == Some(0) => None,
            Some(pva) => Some(file::Pva {
                count: self.pva.count.unwrap_or(pva.count),
                vpu_mhz: self.pva.vpu_mhz.unwrap_or(pva.vpu_mhz),
                axi_mhz: self.pva.axi_mhz.unwrap_or(pva.axi_mhz),
                ..pva
            }),
            None if self.pva == Pva::default() => None,
            None => return Err("it changes `pva`, which the board lacks; describe the board's PVA too".into()),
        };
        keys.unconfirmed.extend(self.unconfirmed.iter().filter(|key| !profile.unconfirmed.contains(key)).cloned());
        Ok(keys)
    }
}
