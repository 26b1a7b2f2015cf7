cmake_minimum_required(VERSION 3.16)
project(planeflow_examples C CXX)

find_package(planeflow 0.1 REQUIRED)
add_executable(push_pull push_pull.c)
target_link_libraries(push_pull planeflow::planeflow)

# Debian has OpenCV's own CMake files only in the package that brings all of it.
find_path(OPENCV_INCLUDE opencv2/imgproc.hpp PATH_SUFFIXES opencv4 opencv5)
add_executable(opencv opencv.cpp)
target_include_directories(opencv SYSTEM PRIVATE ${OPENCV_INCLUDE})
target_link_libraries(opencv planeflow::planeflow opencv_imgproc opencv_core)
