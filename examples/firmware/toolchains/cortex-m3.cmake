# A CMake toolchain file. For another core, change the target, the flags and the emulator.
set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_SYSTEM_PROCESSOR arm)

set(CMAKE_C_COMPILER backsaw-cc)
set(CMAKE_CXX_COMPILER backsaw-c++)
set(CMAKE_ASM_COMPILER backsaw-cc)
set(CMAKE_AR arm-none-eabi-ar)
set(CMAKE_RANLIB arm-none-eabi-ranlib)
set(CMAKE_OBJCOPY arm-none-eabi-objcopy)
foreach(language C CXX ASM)
  set(CMAKE_${language}_COMPILER_TARGET arm-none-eabi)
  set(CMAKE_${language}_FLAGS_INIT "-mcpu=cortex-m3 -ffunction-sections -fdata-sections")
endforeach()
set(CMAKE_EXE_LINKER_FLAGS_INIT "--specs=nosys.specs -Wl,--gc-sections")

# Nothing of the build machine's belongs in firmware.
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)

set(CMAKE_CROSSCOMPILING_EMULATOR qemu-system-arm -M mps2-an385 -nic none -display none -semihosting -kernel)
