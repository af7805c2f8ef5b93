<!DOCTYPE Combination SYSTEM 'HistFactorySchema.dtd'>
<Combination OutputFilePrefix="out">
  <Function Name="transfer" Expression="sqrt(k+r/10)" Dependents="k[1,0.1,5],r[0.5,0,2]"/>
  <Input>sr.xml</Input>
  <Input>cr.xml</Input>
  <Input>side.xml</Input>
  <Measurement Name="plain" Lumi="2" LumiRelErr="0.05">
    <POI>mu</POI>
    <ParamSetting Const="True">r</ParamSetting>
  </Measurement>
  <Measurement Name="fixed" Lumi="2" LumiRelErr="0.05">
    <POI>mu</POI>
    <ParamSetting Const="True">r Lumi gamma_stat_SR_bin_2</ParamSetting>
    <ParamSetting Val="0.3">nom_alpha_xsec</ParamSetting>
    <ParamSetting Val="0.5" Const="True">alpha_jes</ParamSetting>
  </Measurement>
  <Measurement Name="gamma" Lumi="2" LumiRelErr="0.05">
    <POI>mu</POI>
    <ParamSetting Const="True">r</ParamSetting>
    <ConstraintTerm Type="Gamma" RelativeUncertainty="0.4">xsec</ConstraintTerm>
  </Measurement>
  <Measurement Name="lognormal" Lumi="2" LumiRelErr="0.05">
    <POI>mu</POI>
    <ParamSetting Const="True">r</ParamSetting>
    <ConstraintTerm Type="LogNormal" RelativeUncertainty="0.3">xsec</ConstraintTerm>
  </Measurement>
  <Measurement Name="uniform" Lumi="2" LumiRelErr="0.05">
    <POI>mu</POI>
    <ParamSetting Const="True">r</ParamSetting>
    <ConstraintTerm Type="Uniform" RelativeUncertainty="0.3">xsec</ConstraintTerm>
  </Measurement>
  <Measurement Name="free" Lumi="2" LumiRelErr="0.05">
    <POI>mu</POI>
    <ParamSetting Const="True">r</ParamSetting>
    <ConstraintTerm Type="NoConstraint" RelativeUncertainty="0.3">xsec</ConstraintTerm>
  </Measurement>
</Combination>
