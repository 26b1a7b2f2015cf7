# A made-up stereo pair, 12 cm apart, as a Kalibr camchain.
cam0:
  intrinsics: [800, 800, 623.5, 359.5]
  distortion_model: radtan
  distortion_coeffs: [-0.01, 0, 0, 0]
  resolution: [1280, 720]
cam1:
  intrinsics: [800, 800, 655.5, 359.5]
  distortion_model: radtan
  distortion_coeffs: [-0.01, 0, 0, 0]
  resolution: [1280, 720]
  T_cn_cnm1:
    - [1, 0, 0, -0.12]
    - [0, 1, 0, 0]
    - [0, 0, 1, 0]
    - [0, 0, 0, 1]
