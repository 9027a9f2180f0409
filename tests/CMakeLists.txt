# Preloaded into the broker by the system tests.
add_library(faulty_disk MODULE system/faulty_disk.c)

# The target `c_tests` builds every program that ctest runs.
add_custom_target(c_tests)

pkg_check_modules(CMOCKA IMPORTED_TARGET cmocka)
if(NOT CMOCKA_FOUND)
    return() # the broker builds without it
endif()

file(GLOB unit_sources CONFIGURE_DEPENDS unit/test_*.c)
file(GLOB simulation_sources CONFIGURE_DEPENDS sim/*.c)
file(GLOB cluster_simulation_sources CONFIGURE_DEPENDS sim/cluster/*.c sim/fake_*.c sim/encode.c sim/report.c)
file(GLOB support_sources CONFIGURE_DEPENDS unit/*.c support/*.c)
list(FILTER support_sources EXCLUDE REGEX "/test_[^/]*$")

add_library(test_libraries INTERFACE)
target_include_directories(test_libraries INTERFACE .)
if(support_sources)
    add_library(test_support STATIC ${support_sources})
    target_include_directories(test_support PRIVATE .)
    target_link_libraries(test_support PRIVATE broker PkgConfig::CMOCKA)
    target_link_libraries(test_libraries INTERFACE test_support)
endif()
target_link_libraries(test_libraries INTERFACE broker PkgConfig::CMOCKA)

function(add_test_program name)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE test_libraries)
    add_dependencies(c_tests ${name})
    add_test(NAME ${name} COMMAND ${name})
    set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

foreach(source ${unit_sources})
    get_filename_component(name ${source} NAME_WE)
    add_test_program(${name} ${source})
endforeach()
add_test_program(simulate ${simulation_sources})
add_test_program(simulate_cluster ${cluster_simulation_sources})

set(fuzz_sources fuzz/amqp.c fuzz/protocols.c fuzz/stage.c fuzz/store.c fuzz/texts.c
    sim/fake_directory.c sim/fake_disk.c sim/fake_file.c)
add_test_program(fuzz fuzz/seeded.c ${fuzz_sources})

# Only clang can link this one: see scripts/fuzz.
add_executable(libfuzzer fuzz/libfuzzer.c ${fuzz_sources})
target_link_libraries(libfuzzer PRIVATE test_libraries)
target_link_options(libfuzzer PRIVATE -fsanitize=fuzzer)
