//! Which board a program is running on.

use std::fmt;
use std::path::Path;

use crate::Board;
use crate::files::text;

const DEVICE_TREES: [&str; 2] = ["sys/firmware/devicetree/base", "proc/device-tree"];

/// Each JetPack, after its L4T releases. A release of two numbers stands for all that start so.
const JETPACKS: [(&[&str], &str); 23] = [
    (&["32.7.1"], "4.6.1"),
    (&["32.7.2"], "4.6.2"),
    (&["32.7.3"], "4.6.3"),
    (&["32.7.4"], "4.6.4"),
    (&["32.7.5"], "4.6.5"),
    (&["32.7.6"], "4.6.6"),
    (&["35.1"], "5.0.2"),
    (&["35.2.1"], "5.1"),
    (&["35.3.1"], "5.1.1"),
    (&["35.4.1"], "5.1.2"),
    (&["35.5"], "5.1.3"),
    (&["35.6.0"], "5.1.4"),
    (&["35.6.1", "35.6.2", "35.6.3"], "5.1.5"),
    (&["35.6.4"], "5.1.6"),
    (&["36.2"], "6.0 DP"),
    (&["36.3"], "6.0"),
    (&["36.4.0"], "6.1"),
    (&["36.4.3"], "6.2"),
    (&["36.4.4", "36.4.7"], "6.2.1"),
    (&["36.5.0"], "6.2.2"),
    (&["38.2"], "7.0"),
    (&["38.4"], "7.1"),
    (&["39.2.0"], "7.2"),
];

/// `/`, or the folder that `PLANEFLOW_SYSROOT` names in its place.
#[doc(hidden)]
pub fn system_root() -> std::path::PathBuf {
    std::env::var_os("PLANEFLOW_SYSROOT").filter(|root| !root.is_empty()).map_or("/".into(), Into::into)
}

/// What a board says about itself.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Identity {
    /// The device tree's model, such as "NVIDIA Jetson AGX Orin Developer Kit".
    pub model: Option<String>,
    /// Such as "tegra234", if it is a Tegra.
    pub soc: Option<String>,
    /// The built-in profile of its module.
    pub board: Option<&'static Board>,
    /// The Jetson Linux (L4T) release, such as "36.4.3".
    pub l4t: Option<String>,
    /// The name of nvpmodel's mode, such as "MAXN", or else its number.
    pub power_mode: Option<String>,
}

impl Identity {
    /// Reads the file system under `root`. `None` with neither a device tree nor L4T, as on a PC.
    pub fn read(root: &Path) -> Option<Self> {
        let property = |name: &str| DEVICE_TREES.iter().find_map(|tree| text(root.join(tree).join(name)));
        let (model, compatible) = (property("model"), property("compatible").unwrap_or_default());
        let is_soc = |part: &&str| part.strip_prefix("tegra").is_some_and(|number| number.parse::<u32>().is_ok());
        let soc = compatible.split(['\0', ',']).find(is_soc).map(String::from);
        // Other makers have boards called "storm" too.
        let board = Board::compatible_with(&compatible).filter(|_| compatible.contains("nvidia,"));
        let identity = Self { model, soc, board, l4t: l4t_release(root), power_mode: power_mode(root) };
        (identity.model.is_some() || identity.is_jetson()).then_some(identity)
    }

    /// Also for a module with no profile, and for a container that has L4T but hides the device tree.
    pub fn is_jetson(&self) -> bool {
        self.board.is_some() || self.soc.is_some() || self.l4t.is_some()
    }

    /// The JetPack of its L4T release, such as "6.2", if that is a known one.
    pub fn jetpack(&self) -> Option<&'static str> {
        let l4t = self.l4t.as_deref()?;
        let is_ours =
            |release: &&str| l4t.strip_prefix(release).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        JETPACKS.iter().find(|(releases, _)| releases.iter().any(is_ours)).map(|(_, jetpack)| *jetpack)
    }
}

/// From a first line such as `# R36 (release), REVISION: 4.3, GCID: ...`.
fn l4t_release(root: &Path) -> Option<String> {
    let release = text(root.join("etc/nv_tegra_release"))?;
    let (major, rest) = release.lines().next()?.strip_prefix("# R")?.split_once(' ')?;
    Some(format!("{major}.{}", rest.split_once("REVISION:")?.1.split(',').next()?.trim()))
}

/// The status holds `pmode:0002`, and the configuration `< POWER_MODEL ID=2 NAME=MAXN_SUPER >`.
fn power_mode(root: &Path) -> Option<String> {
    fn value<'a>(line: &'a str, key: &str) -> Option<&'a str> {
        line.split_whitespace().find_map(|word| word.strip_prefix(key))
    }
    let id: u32 = value(&text(root.join("var/lib/nvpmodel/status"))?, "pmode:")?.parse().ok()?;
    let modes = text(root.join("etc/nvpmodel.conf")).unwrap_or_default();
    let mut headers = modes.lines().filter(|line| line.starts_with("< POWER_MODEL "));
    let ours = headers.find(|header| value(header, "ID=").and_then(|id| id.parse().ok()) == Some(id));
    Some(ours.and_then(|header| value(header, "NAME=")).map_or_else(|| id.to_string(), String::from))
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.model.as_deref().unwrap_or("a Jetson of unknown model"))?;
        match (self.board, &self.soc) {
            (Some(board), _) => write!(f, " ({})", board.name())?,
            (None, Some(soc)) => write!(f, " (a {soc} with no built-in profile)")?,
            (None, None) => {}
        }
        self.l4t.iter().try_for_each(|release| write!(f, ", L4T {release}"))?;
        self.jetpack().iter().try_for_each(|jetpack| write!(f, " (JetPack {jetpack})"))?;
        self.power_mode.iter().try_for_each(|mode| write!(f, ", power mode {mode}"))
    }
}
