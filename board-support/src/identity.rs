//! Which board a program is running on.

use std::fmt;
use std::path::Path;

/// What a board says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Identity {
    /// The device tree's model, such as "NVIDIA Jetson AGX Orin Developer Kit".
    pub model: String,
    /// The Jetson Linux (L4T) release, such as "36.4.3".
    pub l4t: Option<String>,
}

impl Identity {
    /// Reads the file system under `root`, which is `/` outside tests. `None` without a device tree, as on a PC.
    pub fn read(root: &Path) -> Option<Self> {
        let text = |path: &str| std::fs::read_to_string(root.join(path)).ok();
        let model = text("sys/firmware/devicetree/base/model")?.trim_end_matches('\0').into();
        Some(Self { model, l4t: text("etc/nv_tegra_release").as_deref().and_then(l4t_release) })
    }
}

/// From a first line such as `# R36 (release), REVISION: 4.3, GCID: ...`.
fn l4t_release(text: &str) -> Option<String> {
    let (major, rest) = text.lines().next()?.strip_prefix("# R")?.split_once(' ')?;
    Some(format!("{major}.{}", rest.split_once("REVISION:")?.1.split(',').next()?.trim()))
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.model)?;
        self.l4t.iter().try_for_each(|release| write!(f, ", L4T {release}"))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn reads_the_model_and_the_release_where_there_are_any() {
        let root = tempfile::tempdir().unwrap();
        let identity = || Identity::read(root.path()).map(|identity| identity.to_string());
        assert_eq!(identity(), None);

        let tree = root.path().join("sys/firmware/devicetree/base");
        fs::create_dir_all(&tree).unwrap();
        fs::write(tree.join("model"), "Some Board\0").unwrap();
        assert_eq!(identity().unwrap(), "Some Board");

        fs::create_dir(root.path().join("etc")).unwrap();
        for line in
            ["# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n# more\n", "# R36 (release), REVISION: 4.3\n"]
        {
            fs::write(root.path().join("etc/nv_tegra_release"), line).unwrap();
            assert_eq!(identity().unwrap(), "Some Board, L4T 36.4.3");
        }
    }
}
