# Gives the target planeflow::planeflow. On Debian, /lib is a link into /usr, so the real path is needed.
get_filename_component(_planeflow_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_planeflow_prefix "${_planeflow_folder}/../../.." ABSOLUTE)
if(NOT TARGET planeflow::planeflow)
  add_library(planeflow::planeflow SHARED IMPORTED)
  set_target_properties(planeflow::planeflow PROPERTIES
    IMPORTED_LOCATION "${_planeflow_prefix}/lib/libplaneflow.so.0"
    IMPORTED_SONAME libplaneflow.so.0
    INTERFACE_INCLUDE_DIRECTORIES "${_planeflow_prefix}/include")
endif()
