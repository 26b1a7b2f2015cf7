cam0: { intrinsics: [120, 120, 72, 43], distortion_model: radtan, distortion_coeffs: [-0.1, 0, 0, 0], resolution: [150, 86] }
cam1:
  intrinsics: [120, 120, 78, 43]
  distortion_model: radtan
  distortion_coeffs: [-0.1, 0, 0, 0]
  resolution: [150, 86]
  T_cn_cnm1: [[1, 0, 0, -0.1], [0, 1, 0, 0.002], [0, 0, 1, 0], [0, 0, 0, 1]]
