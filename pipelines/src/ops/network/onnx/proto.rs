//! The parts of ONNX's Protobuf messages that we read. The weights are passed over.

use prost::Message;

#[derive(Message)]
pub(super) struct Model {
    #[prost(bytes = "vec", tag = "2")]
    pub(super) producer: Vec<u8>,
    #[prost(message, tag = "7")]
    pub(super) graph: Option<Graph>,
    #[prost(message, repeated, tag = "14")]
    pub(super) metadata: Vec<Entry>,
}

#[derive(Message)]
pub(super) struct Entry {
    #[prost(bytes = "vec", tag = "1")]
    pub(super) key: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    pub(super) value: Vec<u8>,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = "1")]
    pub(super) nodes: Vec<Node>,
    #[prost(message, repeated, tag = "5")]
    pub(super) initializers: Vec<Tensor>,
    #[prost(message, repeated, tag = "11")]
    pub(super) inputs: Vec<ValueInfo>,
    #[prost(message, repeated, tag = "12")]
    pub(super) outputs: Vec<ValueInfo>,
}

#[derive(Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = "1")]
    pub(super) inputs: Vec<String>,
    #[prost(string, repeated, tag = "2")]
    pub(super) outputs: Vec<String>,
    #[prost(string, tag = "4")]
    pub(super) operation: String,
    #[prost(message, repeated, tag = "5")]
    pub(super) attributes: Vec<Attribute>,
}

#[derive(Message)]
pub(super) struct Attribute {
    #[prost(message, tag = "5")]
    pub(super) tensor: Option<Tensor>,
    #[prost(message, tag = "6")]
    pub(super) graph: Option<Graph>,
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(string, tag = "8")]
    pub(super) name: String,
    #[prost(message, repeated, tag = "13")]
    pub(super) external_data: Vec<Entry>,
}

#[derive(Message)]
pub(super) struct ValueInfo {
    #[prost(string, tag = "1")]
    pub(super) name: String,
    #[prost(message, tag = "2")]
    pub(super) kind: Option<Type>,
}

#[derive(Message)]
pub(super) struct Type {
    #[prost(message, tag = "1")]
    pub(super) tensor: Option<TensorType>,
}

#[derive(Message)]
pub(super) struct TensorType {
    #[prost(int32, tag = "1")]
    pub(super) element: i32,
    #[prost(message, tag = "2")]
    pub(super) shape: Option<Shape>,
}

#[derive(Message)]
pub(super) struct Shape {
    #[prost(message, repeated, tag = "1")]
    pub(super) sides: Vec<Dimension>,
}

#[derive(Message)]
pub(super) struct Dimension {
    #[prost(int64, tag = "1")]
    pub(super) value: i64,
    #[prost(string, tag = "2")]
    pub(super) name: String,
}

impl Node {
    /// Itself, and the nodes of its branches and loops.
    pub(super) fn with_inner(&self) -> Vec<&Self> {
        let inner = self.graphs().flat_map(|graph| &graph.nodes).flat_map(Self::with_inner);
        std::iter::once(self).chain(inner).collect()
    }

    pub(super) fn graphs(&self) -> impl Iterator<Item = &Graph> {
        self.attributes.iter().filter_map(|attribute| attribute.graph.as_ref())
    }
}

impl Graph {
    /// The names of the files in which it keeps weights.
    pub(super) fn external_names(&self) -> impl Iterator<Item = &[u8]> {
        let nodes = || self.nodes.iter().flat_map(Node::with_inner);
        let graphs = std::iter::once(self).chain(nodes().flat_map(Node::graphs));
        let constants = nodes().flat_map(|node| &node.attributes).filter_map(|attribute| attribute.tensor.as_ref());
        let entries = graphs.flat_map(|graph| &graph.initializers).chain(constants).flat_map(|it| &it.external_data);
        entries.filter(|entry| entry.key == b"location").map(|entry| &entry.value[..])
    }
}
