# These share no code with the broker, so that a fault cannot hide by being on both sides.
include_directories(.)

file(GLOB load_sources CONFIGURE_DEPENDS load/*.c)
add_executable(load ${load_sources})
target_link_libraries(load PRIVATE ssl)

add_executable(sqs_load sqs_load/main.c sqs_load/call.c)
target_link_libraries(sqs_load PRIVATE crypto)

file(GLOB relay_sources CONFIGURE_DEPENDS relay/*.c)
add_executable(relay ${relay_sources})
target_link_libraries(relay PRIVATE Threads::Threads)

add_library(turn_meter MODULE turn_meter.c)
set_target_properties(turn_meter PROPERTIES PREFIX "" SUFFIX "")
