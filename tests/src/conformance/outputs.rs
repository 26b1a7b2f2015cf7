//! A pass with several outputs, one of which is a list and one a tensor.

use planeflow::payload::{Column, DataType, Field, List, ListWriter, Payload, TensorSpec, Tensors};
use planeflow::primitive::{Lowering, Operation, Picture, StageError};
use planeflow::routine::{Launch, Routine};
use planeflow::surface::Format;
use planeflow::{FrameSpec, Graph, Size, Stamp};

use crate::{TIMEOUT, Target, bytes_of, packed, surface_of};

super::cases![one_pass_gives_a_picture_a_list_and_a_tensor];

/// Inverts a picture, lists its white pixels, and adds its rows up.
struct Survey;

const FIRST_ID: u64 = 1 << 60;
const SOURCE: &str = r#"
extern "C" __global__ void survey(const Surfaces s) {
    const Plane from = s.input(0), list = s.beside(0);
    int count = 0;
    for (int y = 0; y < list.rows; y++) for (int x = 0; x < 4; x++) list.row<int>(y)[x] = 0;
    for (int y = 0; y < from.rows; y++) {
        long long sum = 0;
        for (int x = 0; x < from.bytes; x++) {
            const int sample = from.row<unsigned char>(y)[x];
            s.output().row<unsigned char>(y)[x] = 255 - sample;
            sum -= sample;
            if (sample == 255 && ++count < list.rows) {
                list.row<unsigned long long>(count)[0] = (1ull << 60) + count;
                list.row<int>(count)[2] = -x;
            }
        }
        s.beside(1).row<long long>(0)[y] = sum;
    }
    list.row<float>(0)[0] = min(count, list.rows - 1);
    list.row<float>(0)[1] = count - min(count, list.rows - 1);
}"#;

impl Operation for Survey {
    fn name(&self) -> &'static str {
        "survey"
    }

    fn lower(&self, inputs: &[Picture], lowering: &mut Lowering) -> Result<Picture, StageError> {
        let spec = &inputs[0].spec;
        let list = List::new("spots", [("id", Column::U64), ("x", Column::I32)], 2)?;
        let sums =
            Tensors::new([TensorSpec::new("sums", DataType::I64, [spec.size.height as usize])], vec![spec.clone()])?;
        let beside = [("spots", list.spec(spec)), ("sums", sums.spec())];
        let routine = Routine::new("survey").undivided().on_cpu(move |tile| {
            let rows = tile.rows().map({
                let input = tile.input(0);
                move |y| (y, input.row::<u8>(0, y))
            });
            for (y, row) in rows.clone() {
                tile.row_mut::<u8>(0, y).iter_mut().zip(row).for_each(|(to, from)| *to = 255 - from);
                tile.beside(1).packed_mut().unwrap()[y] = -row.iter().copied().map(i64::from).sum::<i64>();
            }
            let mut share = tile.beside(0);
            let mut spots = ListWriter::new(&mut share);
            let white = rows.flat_map(|(_, row)| (0..).zip(row).filter(|&(_, &sample)| sample == 255));
            for (id, (x, _)) in (FIRST_ID + 1..).zip(white) {
                spots.push(&list, &[id.into(), Field::Integer(-x)]);
            }
        });
        // SAFETY: the kernel writes only within its three outputs.
        let routine = unsafe { routine.on_gpu(SOURCE, [Launch::new("survey", [1, 1], 1)]) };
        Ok(lowering.routine_with(routine, &[&inputs[0]], spec.clone(), &beside)?.0)
    }
}

fn one_pass_gives_a_picture_a_list_and_a_tensor(target: Target) {
    let layout = packed(Format::Gray8, 3, 2);
    let mut graph = Graph::new();
    let source = graph.source("source", FrameSpec::new(Format::Gray8, Size::new(3, 2)), layout.clone()).unwrap();
    let survey = graph.stage("survey", &Survey, &[source]).unwrap();
    let (names, mut outputs): (Vec<_>, Vec<_>) =
        graph.outputs(survey).map(|(name, node)| (name.to_owned(), node)).unzip();
    assert_eq!(names, ["survey/spots", "survey/sums"]);
    outputs.push(survey);
    let sinks: Vec<_> =
        (0..).zip(outputs).map(|(number, output)| graph.sink(&format!("{number}"), output).unwrap()).collect();
    let session = target.start(&graph);
    let input = surface_of(layout, &[1, 255, 255, 255, 0, 7]);
    let expected = graph.reference().evaluate(std::slice::from_ref(&input)).unwrap();
    for _ in 0..8 {
        session.push(source, &input, Stamp::default(), TIMEOUT).unwrap();
        let frames: Vec<_> = sinks.iter().map(|&sink| session.pull(sink, TIMEOUT).unwrap().unwrap()).collect();
        let bytes: Vec<_> = frames.iter().map(|frame| bytes_of(frame.surface())).collect();
        assert_eq!(bytes, expected.iter().map(bytes_of).collect::<Vec<_>>());
        let (Payload::List(list), Payload::Tensors(sums)) = (frames[0].spec().payload(), frames[1].spec().payload())
        else {
            panic!("the outputs have lost their types");
        };
        let cells: Vec<f32> = bytemuck::pod_collect_to_vec(&bytes[0]);
        let spots: Vec<_> =
            list.items(&cells).map(|item| ["id", "x"].map(|column| item.field(column).unwrap())).collect();
        assert_eq!(spots, [[(FIRST_ID + 1).into(), Field::Integer(-1)], [(FIRST_ID + 2).into(), Field::Integer(-2)]]);
        assert_eq!(list.overflow(&cells), 1);
        assert_eq!(bytemuck::pod_collect_to_vec::<u8, i64>(&bytes[1][sums.all()[0].1.clone()]), [-511, -262]);
        assert_eq!(bytes[2], [254, 0, 0, 0, 255, 248]);
    }
}
