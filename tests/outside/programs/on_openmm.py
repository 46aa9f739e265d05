"""A plugin in C++ on the system's loader, under SWIG wrappers that let go of the GIL."""

import openmm

system, bonds = openmm.System(), openmm.HarmonicBondForce()
for _ in range(2):
    system.addParticle(12.0)
bonds.addBond(0, 1, 0.15, 1000.0)
system.addForce(bonds)
integrator = openmm.VerletIntegrator(0.001)
opencl = openmm.Platform.getPlatformByName("OpenCL")
first_device = {"OpenCLPlatformIndex": "0", "DeviceIndex": "0"}

context = openmm.Context(system, integrator, opencl, first_device)  # launches
context.setPositions([(0, 0, 0), (0.2, 0, 0)])  # launches
integrator.step(10)  # launches
state = context.getState(getEnergy=True)  # launches
print(round(state.getPotentialEnergy().value_in_unit(openmm.unit.kilojoule_per_mole), 3))
