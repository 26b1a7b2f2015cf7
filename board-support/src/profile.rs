//! What each board has, by name.

use std::sync::LazyLock;

use planeflow::pva::Machine;
use serde::Deserialize;

#[derive(Deserialize)]
struct Profiles {
    board: Vec<Profile>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Pva {
    generation: u32,
    count: usize,
    vpu_mhz: f64,
    axi_mhz: f64,
}

/// A Jetson module.
#[derive(Clone, Debug, Deserialize)]
pub struct Profile {
    name: String,
    pva: Option<Pva>,
}

impl Profile {
    /// The board whose PVA is modelled when none is named.
    pub const DEFAULT: &str = "agx-orin-64";

    /// Every known board.
    pub fn all() -> &'static [Self] {
        static PROFILES: LazyLock<Profiles> =
            LazyLock::new(|| toml::from_str(include_str!("profiles.toml")).expect("the built-in profiles are valid"));
        &PROFILES.board
    }

    /// The board of that name.
    pub fn named(name: &str) -> Option<&'static Self> {
        Self::all().iter().find(|profile| profile.name == name)
    }

    /// Such as "orin-nx-16".
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its PVAs, if it has any.
    pub fn pva(&self) -> Option<Machine> {
        let machine = |pva: Pva| Machine::new(pva.generation, pva.count, pva.vpu_mhz, pva.axi_mhz);
        self.pva.map(|pva| machine(pva).expect("the built-in profiles are valid"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn boards_name_their_pvas() {
        let summary = |profile: &Profile| profile.pva().map(|machine| (machine.generation().number, machine.vpus()));
        let found: Vec<_> = Profile::all().iter().map(summary).collect();
        assert_eq!(found, [Some((1, 4)), Some((1, 4)), None, Some((2, 2)), Some((2, 2)), Some((3, 2))]);
        assert_eq!(Profile::named(Profile::DEFAULT).unwrap().pva(), Some(Machine::default()));
    }
}
