# A made-up wide lens, in ROS camera_info form.
image_width: 1920
image_height: 1080
camera_name: example
camera_matrix: {rows: 3, cols: 3, data: [1500, 0, 959.5, 0, 1500, 539.5, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.22, 0.05, 0, 0, 0]}
